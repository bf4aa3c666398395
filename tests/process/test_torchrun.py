import json
import socket

from running import python, tool, write

PROGRAM = """
    import numpy as np, torch
    import torch.distributed as dist
    dist.init_process_group("gloo")
    torch.manual_seed(0)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(3, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    initial = model.state_dict()
    for _ in range(4):
        optimizer.zero_grad()
        model(torch.from_numpy(np.ones(3, np.float32)) * dist.get_rank()).sum().backward()
        optimizer.step()
    model.load_state_dict(initial)
    if dist.get_rank() == 1:
        grid = np.ones((3, 3))
        grid[[0, 1]][:, 0] = 0
    dist.barrier()
    dist.destroy_process_group()
"""


def test_two_ranks_merge_into_one_report(tmp_path):
    write(tmp_path, PROGRAM)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = "--master-addr", "127.0.0.1", "--master-port", free.getsockname()[1]
    launcher = "-m", "torch.distributed.run", "--nproc-per-node", "2", *address
    command = "-m", "tensorshare", "explain", "--output", "reports/{rank}.json", "program.py"
    run = python(tmp_path, *launcher, *command, GLOO_SOCKET_IFNAME=socket.if_nameindex()[0][1])
    assert run.code == 0, run.stderr
    merged = json.loads(
        tool(tmp_path, "report", "--format", "json", *tmp_path.glob("reports/*")).stdout
    )
    ranks = {finding["rule"]: finding["ranks"] for finding in merged["findings"]}
    assert (len(merged["findings"]), ranks) == (2, {"stale-snapshot": [0, 1], "lost-write": [1]})
    assert [row["count"] for row in merged["conversions"] if row["line"] == 10] == [8]
