"""Row softmax in PyTorch, for a matrix whose rows and columns are the arguments.

For each line of input, runs it that many times and prints the seconds on the GPU's clock.
"""

import sys

import torch


def seconds(matrix: torch.Tensor, times: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    torch.softmax(matrix, dim=1)  # Keeps the GPU busy while the timed runs are queued.
    start.record()
    for _ in range(times):
        torch.softmax(matrix, dim=1)
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3


def main() -> None:
    rows, columns = map(int, sys.argv[1:])
    matrix = torch.empty(rows, columns, device="cuda").uniform_(-4, 4)
    exact = torch.softmax(matrix[:64].double(), dim=1).float()
    torch.testing.assert_close(torch.softmax(matrix, dim=1)[:64], exact, rtol=1e-5, atol=0)
    for line in sys.stdin:
        print(seconds(matrix, int(line)), flush=True)


if __name__ == "__main__":
    main()
