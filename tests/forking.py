"""The pieces of which random programs make their forks."""

# What makes the reference, and the expression that stands for it afterwards.
KEEPS = [
    ("{new} = {value}", "{new}"),
    ("{new} = [{value}]", "{new}[0]"),
    ("{new} = {{'key': {value}}}", "{new}['key']"),
    ("holder.{new} = {value}", "holder.{new}"),
    ("{new} = []; {new}.append({value})", "{new}[0]"),
    ("{new} = passed_through({value})", "{new}"),
    ("_, {new} = 0, {value}", "{new}"),
]
VALUES = [
    "{}",
    "{}[1:]",
    "{}[::2]",
    "{}.reshape(-1)",
    "np.asarray({})",
    "torch.as_tensor({})",
    "{} * 1",
]
PARTS = [":", ":1", "1:3", "::2", "-1:"]
