import ast

from running import ROOT

LAYERS = """_model _backends _report _advice _instrument _watch _shadow _observe _fixes _rules
    _process _bisect _api _cli"""


def test_imports_point_one_way():
    layers = LAYERS.split()
    for number, layer in enumerate(layers):
        for path in (ROOT / "tensorshare" / layer).rglob("*.py"):
            depth = len(path.relative_to(ROOT / "tensorshare").parts)
            nodes = ast.walk(ast.parse(path.read_text()))
            outward = [n for n in nodes if isinstance(n, ast.ImportFrom) and n.level == depth]
            used = {node.module.partition(".")[0] for node in outward}
            assert used <= set(layers[:number]), path
            assert layer != "_rules" or not used & {"_observe", "_backends", "_shadow"}, path
