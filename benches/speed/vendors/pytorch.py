"""The peers in PyTorch. The arguments are the name of one, and its sizes.

For each line of input, runs it that many times and prints the seconds on the GPU's clock.
"""

import sys
from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

Work = Callable[[], torch.Tensor]


def uniform(*shape: int, most: float, dtype: torch.dtype = torch.bfloat16) -> torch.Tensor:
    return torch.empty(*shape, device="cuda", dtype=dtype).uniform_(-most, most)


def softmax(rows: int, columns: int) -> Work:
    matrix = uniform(rows, columns, most=4, dtype=torch.float32)
    exact = torch.softmax(matrix[:64].double(), dim=1).float()
    torch.testing.assert_close(torch.softmax(matrix, dim=1)[:64], exact, rtol=1e-5, atol=0)
    return lambda: torch.softmax(matrix, dim=1)


def layer(m: int, k: int, n: int) -> Work:
    """A product with bias and GELU."""
    x, weights, bias = uniform(m, k, most=1), uniform(n, k, most=k**-0.5), uniform(n, most=1)
    return lambda: functional.gelu(functional.linear(x, weights, bias))


def gelu(n: int) -> Work:
    x = uniform(n, most=4)
    return lambda: functional.gelu(x, approximate="tanh")


def matvec(n: int) -> Work:
    weights, x = uniform(n, n, most=0.05), uniform(1, n, most=1)
    return lambda: functional.linear(x, weights)


def on_matrix(work: Callable[[torch.Tensor], torch.Tensor], rows: int, columns: int, is_half: int) -> Work:
    matrix = uniform(rows, columns, most=4, dtype=torch.bfloat16 if is_half else torch.float32)
    return lambda: work(matrix)


def norm(rows: int, columns: int, centres: int) -> Work:
    matrix, weights, biases = uniform(rows, columns, most=4), uniform(columns, most=1), uniform(columns, most=1)
    if centres:
        return lambda: functional.layer_norm(matrix, (columns,), weights, biases)
    return lambda: functional.rms_norm(matrix, (columns,), weights, 1e-5)


def dot(n: int) -> Work:
    x, y = (uniform(n, most=1, dtype=torch.float32) for _ in range(2))
    return lambda: torch.dot(x, y)


def attention(backend: SDPBackend, batch: int, heads: int, length: int, size: int, causal: int) -> Work:
    q, k, v = (uniform(batch, heads, length, size, most=2) for _ in range(3))

    def work() -> torch.Tensor:
        with sdpa_kernel(backend):
            return functional.scaled_dot_product_attention(q, k, v, is_causal=bool(causal))

    return work


PEERS: dict[str, Callable[..., Work]] = {
    "softmax": softmax,
    "layer": layer,
    "gelu": gelu,
    "matvec": matvec,
    "line_softmax": partial(on_matrix, lambda matrix: torch.softmax(matrix, dim=1)),
    "row_sums": partial(on_matrix, lambda matrix: matrix.sum(dim=1)),
    "column_sums": partial(on_matrix, lambda matrix: matrix.sum(dim=0)),
    "arg_max": partial(on_matrix, lambda matrix: matrix.argmax(dim=1)),
    "top_50": partial(on_matrix, lambda matrix: matrix.topk(50).indices),
    "norm": norm,
    "dot": dot,
    "flash": partial(attention, SDPBackend.FLASH_ATTENTION),
    "cudnn": partial(attention, SDPBackend.CUDNN_ATTENTION),
}


def seconds(work: Work, times: int) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    work()  # Keeps the GPU busy while the timed runs are queued.
    start.record()
    for _ in range(times):
        work()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / 1e3


def main() -> None:
    work = PEERS[sys.argv[1]](*map(int, sys.argv[2:]))
    for line in sys.stdin:
        print(seconds(work, int(line)), flush=True)


if __name__ == "__main__":
    main()
