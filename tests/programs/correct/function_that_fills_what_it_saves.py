import torch


def fill(rows, x):
    for step in range(len(rows)):
        rows[step] = x * step


def integrate(rows, x):
    fill(rows, x)


def solve(x):
    rows = torch.empty(3, len(x))
    integrate(rows, x)
    return rows


class Solver(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        rows = solve(x)
        ctx.save_for_backward(rows)
        return rows

    @staticmethod
    def backward(ctx, gradient):
        return (gradient * ctx.saved_tensors[0]).sum(0)


Solver.apply(torch.ones(2, requires_grad=True)).sum().backward()
