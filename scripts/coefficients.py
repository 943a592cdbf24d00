#!/usr/bin/env python3
"""Derives the maths library's constants and minimax polynomials, and prints them as Rust.

    scripts/coefficients.py f32 > lang/src/math/coefficients/single.rs
    scripts/coefficients.py f64 > lang/src/math/coefficients/double.rs

Needs mpmath. Each polynomial's comment gives its error before the coefficients are rounded.
"""

import argparse
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import mpmath as mp
from mpmath import mpf

mp.mp.prec = 320
Function = Callable[[mpf], mpf]


@dataclass(frozen=True)
class Format:
    """A binary floating-point type."""

    name: str
    digits: int

    def round(self, x: mpf, spare: int = 0) -> mpf:
        """The nearest value whose last `spare` bits are zero."""
        with mp.workprec(self.digits - spare):
            return +mpf(x)

    def literal(self, x: mpf) -> str:
        """The shortest decimal that reads back as `x`, rounded."""
        x = self.round(x)
        texts = (f"{float(x):.{places}e}" for places in range(17))
        return repr(float(next(t for t in texts if self.round(mpf(t)) == x))).replace("e+", "e")

    def constant(self, name: str, x: mpf, parts: int = 1, spare: int = 0) -> Iterator[str]:
        """`x` as a sum of `parts` constants."""
        for suffix in ["", "_LOW", "_LOWEST"][:parts]:
            part = self.round(x, spare)
            yield f"    const {name}{suffix}: {self.name} = {self.literal(part)};"
            x, spare = x - part, 0


SINGLE, DOUBLE = Format("f32", 24), Format("f64", 53)


@dataclass(frozen=True)
class Fit:
    """The polynomial p of `terms` terms that minimises max |weight * (p - target)| on `span`."""

    name: str
    terms: int
    span: tuple[float, float]
    target: Function
    weight: Function

    def solve(self) -> tuple[list[mpf], mpf]:
        """Remez exchange on a Chebyshev grid: the coefficients, lowest first, and the error."""
        n, density = self.terms, 40
        low, high = map(mpf, self.span)
        size = density * (n + 1)
        grid = [
            low + (high - low) * mp.sinpi(mpf(2 * i + 1) / (4 * size)) ** 2 for i in range(size)
        ]
        targets, weights = [self.target(x) for x in grid], [abs(self.weight(x)) for x in grid]
        nodes = [density * i + density // 3 for i in range(n + 1)]
        for _ in range(60):
            rows = [
                [grid[i] ** power for power in range(n)] + [(-1) ** row / weights[i]]
                for row, i in enumerate(nodes)
            ]
            *solution, level = mp.lu_solve(rows, [targets[i] for i in nodes])
            errors = [
                w * (mp.polyval(solution[::-1], x) - t) for x, t, w in zip(grid, targets, weights)
            ]
            worst = max(map(abs, errors))
            if worst < abs(level) * 1.001:
                return solution, worst
            nodes = peaks(errors, n + 1)
        raise ArithmeticError(f"{self.name} did not converge")

    def function(self, form: Format, prefix: str = "") -> Iterator[str]:
        """The polynomial as a Rust function, with its chain of fused operations written out."""
        solution, error = self.solve()
        c = [form.literal(x) for x in solution]
        yield f"// Error 2^{float(mp.log(error, 2)):.1f} on [{self.span[0]}, {self.span[1]}]."
        yield "#[inline]"
        yield f"{prefix}fn {self.name}(x: {form.name}) -> {form.name} {{"
        if len(c) > 10:
            # Two interleaved chains halve the latency. The leading terms decide the rounding
            # error, so they stay in one, and more of them do where the powers of x do not shrink.
            lead = 3 if self.span[1] < 1 else len(c) // 2
            yield "    let square = x * x;"
            yield from chain("even", "square", c[lead::2])
            yield from chain("odd", "square", c[lead + 1 :: 2])
            yield "    let p = odd.mul_add(x, even);"
            yield from (f"    let p = p.mul_add(x, {term});" for term in c[lead - 1 : 0 : -1])
        else:
            yield from chain("p", "x", c[1:])
        yield f"    p.mul_add(x, {c[0]})"
        yield "}"


def peaks(errors: list[mpf], count: int) -> list[int]:
    """The positions of `count` extremes of alternating sign, the greatest among them."""
    found = [0]
    for i, error in enumerate(errors):
        if (error > 0) != (errors[found[-1]] > 0):
            found.append(i)
        elif abs(error) > abs(errors[found[-1]]):
            found[-1] = i
    while len(found) > count:
        found.pop(0 if abs(errors[found[0]]) < abs(errors[found[-1]]) else -1)
    return found


def chain(name: str, x: str, terms: list[str]) -> Iterator[str]:
    """Horner's rule over two or more terms."""
    yield f"    let {name} = {x}.mul_add({terms[-1]}, {terms[-2]});"
    yield from (f"    let {name} = {name}.mul_add({x}, {term});" for term in terms[-3::-1])


def odd(name: str, terms: int, limit: float, f: Function) -> Fit:
    """f(x) = x + x^3 p(x^2) for x^2 up to `limit`, by relative error."""
    root = mp.sqrt
    return Fit(
        name,
        terms,
        (0, limit),
        lambda z: (f(root(z)) / root(z) - 1) / z,
        lambda z: z * root(z) / f(root(z)),
    )


def fits(form: Format) -> list[Fit]:
    """The polynomials that `Coefficients` declares."""

    def pick(single: int, double: int) -> int:
        return single if form == SINGLE else double

    def exp_tail(x: mpf) -> mpf:
        return (mp.expm1(x) - x) / x**2

    root, floor = mp.sqrt, mpf(2) ** (3 - form.digits)
    return [
        Fit("exp_series", pick(5, 10), (-0.347, 0.347), exp_tail, lambda x: x * x / mp.exp(x)),
        Fit("exp_m1_series", pick(6, 11), (-0.347, 0.347), exp_tail, lambda x: x * x / mp.expm1(x)),
        Fit("exp2_series", pick(6, 11), (-0.5, 0.5), lambda x: (2**x - 1) / x, lambda x: x / 2**x),
        odd("sinh_series", pick(3, 5), 0.1205, mp.sinh),
        Fit(
            "cosh_series",
            pick(3, 5),
            (0, 0.1205),
            lambda z: (mp.cosh(root(z)) - 1) / z,
            lambda z: z,
        ),
        odd("tanh_series", pick(6, 13), 0.5625, mp.tanh),
        Fit(
            "ln_series",
            pick(8, 20),
            (-0.293, 0.4143),
            lambda x: (mp.log1p(x) - x + x * x / 2) / x**3,
            lambda x: x**3 / mp.log1p(x),
        ),
        Fit(
            "cbrt_series",
            pick(5, 12),
            (-0.293, 0.4143),
            lambda x: 1 / mp.cbrt(1 + x),
            lambda x: mp.cbrt(1 + x),
        ),
        odd("sin_series", pick(3, 6), 0.625, mp.sin),
        Fit(
            "cos_series",
            pick(3, 6),
            (0, 0.625),
            lambda z: (mp.cos(root(z)) - 1 + z / 2) / z**2,
            lambda z: z * z / mp.cos(root(z)),
        ),
        odd("tan_series", pick(7, 15), 0.625, mp.tan),
        odd("asin_series", pick(5, 12), 0.25, mp.asin),
        odd("atan_series", pick(9, 20), 1, mp.atan),
        Fit(
            "erf_series",
            pick(7, 12),
            (0, 1),
            lambda z: mp.erf(root(z)) / root(z) - 1,
            lambda z: root(z) / mp.erf(root(z)),
        ),
        # The floor on the weight keeps the far end close enough for erf to round to one.
        Fit(
            "erfc_series",
            pick(7, 18),
            (0, pick(3, 5)),
            lambda x: mp.log(mp.erfc(1 + x), 2),
            lambda x: max(mp.erfc(1 + x), floor) * mp.ln2,
        ),
    ]


def constants(form: Format) -> Iterator[str]:
    """The constants that `Coefficients` declares."""
    yield from form.constant("LN_2", mp.ln2, 2)
    yield from form.constant("LOG2_E", 1 / mp.ln2, 2)
    yield from form.constant("LOG10_E", 1 / mp.ln10, 2)
    yield from form.constant("LOG10_2", mp.log10(2), 2, spare=11)
    yield from form.constant("HALF_PI", mp.pi / 2, 3)
    yield from form.constant("TWO_OVER_PI", 2 / mp.pi)
    yield from form.constant("THIRD", mpf(1) / 3, 2)
    yield from form.constant("CBRT_HALF", mp.cbrt(0.5))
    yield from form.constant("CBRT_QUARTER", mp.cbrt(0.25))


def single_only() -> Iterator[str]:
    """What `powf` on f32 needs."""
    yield "/// `log2(1 + x) / x`, to the precision that a power in `f32` needs."
    yield "#[device]"
    fit = Fit(
        "log2_series",
        13,
        (-0.293, 0.4143),
        lambda x: mp.log(1 + x, 2) / x,
        lambda x: x / mp.log(1 + x, 2),
    )
    yield from fit.function(DOUBLE, "pub ")
    yield from ["", "/// `(2ˣ - 1) / x`, likewise.", "#[device]"]
    fit = Fit("power_series", 6, (-0.5, 0.5), lambda x: (2**x - 1) / x, lambda x: x / 2**x)
    yield from fit.function(DOUBLE, "pub ")


def special_functions() -> Iterator[str]:
    """What `erfc` and the gamma functions need."""

    def scaled_erfc(t: mpf) -> mpf:
        x = 4 * (1 + t) / (1 - t)
        return (1 + 2 * x) * mp.exp(x * x) * mp.erfc(x) - 1

    yield from ["", "/// `(1 + 2s) exp(s²) erfc(s) = 1 + p((s - 4) / (s + 4))`.", "#[device]"]
    fit = Fit("scaled_erfc_series", 22, (-0.78, 0.76), scaled_erfc, lambda _: mpf(1))
    yield from fit.function(DOUBLE, "pub ")
    slope = 1 - mp.euler
    yield from ["", "/// `Γ(2 + x) = 1 + GAMMA_SLOPE x + x² p(x)`.", "#[device]"]
    fit = Fit(
        "gamma_series",
        19,
        (-0.5, 0.5),
        lambda x: (mp.gamma(2 + x) - 1 - slope * x) / x**2,
        lambda x: x,
    )
    yield from fit.function(DOUBLE, "pub ")
    yield ""
    yield from ("pub " + line.strip() for line in DOUBLE.constant("GAMMA_SLOPE", slope, 2))
    root_tau = DOUBLE.constant("LN_ROOT_TAU", mp.log(2 * mp.pi) / 2)
    yield from ("pub " + line.strip() for line in root_tau)


def double_only() -> Iterator[str]:
    """What only functions on f64, and the reduction of huge angles, need."""
    yield "/// `atanh(s) = s + s³/3 + s⁵ p(s²)`."
    yield "#[device]"
    fit = Fit(
        "atanh_series",
        8,
        (0, 0.0295),
        lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
        lambda z: z * z,
    )
    yield from fit.function(DOUBLE, "pub ")
    yield from special_functions()
    words = 20
    with mp.workprec(64 * words + 64):
        bits = int(mp.ldexp(2 / mp.pi, 64 * (words - 1)))
    yield ""
    yield "/// 2/π in base 2⁶⁴, starting with its whole part."
    yield f"pub const TWO_OVER_PI_WORDS: [u64; {words}] = ["
    yield from (f"    0x{(bits >> 64 * i) % 2**64:019_x}," for i in reversed(range(words)))
    yield "];"


def module(form: Format) -> Iterator[str]:
    """The lines of one Rust file."""
    yield f"//! The output of `scripts/coefficients.py {form.name}`. Change the script, not this file."
    yield from ["", "use super::Coefficients;", "use crate::device;", ""]
    yield from ["#[device]", f"impl Coefficients for {form.name} {{"]
    yield from constants(form)
    for fit in fits(form):
        yield ""
        yield from ("    " + line for line in fit.function(form))
    yield from ["}", ""]
    yield from single_only() if form == SINGLE else double_only()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("type", choices=["f32", "f64"])
    print("\n".join(module(SINGLE if parser.parse_args().type == "f32" else DOUBLE)))
