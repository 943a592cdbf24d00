//! Lattices: the points that whole steps in a few directions lead to.

use std::ops::RangeInclusive;

use smallvec::SmallVec;
use trilby_lowering::Point;

/// No number that changes may reach this, so no sum of products overflows.
const LIMIT: i64 = 1 << 40;
/// The most directions.
const MAX_RANK: usize = 4;
/// A step keeps up to this power of two, since code may gain from such multiples.
const KEPT_TWOS: u32 = 6;

type Vector = SmallVec<[i64; 24]>;

/// An origin and some directions, in Hermite normal form.
#[derive(Clone)]
pub(super) struct Lattice {
    origin: Point,
    directions: Vec<Vector>,
}

impl Lattice {
    /// The lattice through `origin` and the first few `others`, once one of those adds no direction. That shows that the
    /// numbers change together.
    pub fn through<'p>(
        origin: &[u64],
        others: impl IntoIterator<Item = &'p Point>,
    ) -> Option<Self> {
        let mut lattice = Self { origin: origin.into(), directions: Vec::new() };
        for other in others {
            let rank = lattice.directions.len();
            lattice.add(lattice.offset(other)?)?;
            if lattice.directions.len() == rank && rank > 0 {
                return lattice.filled();
            }
            (lattice.directions.len() <= MAX_RANK).then_some(())?;
        }
        None
    }

    /// What a step in each direction adds to a point.
    pub fn directions(&self) -> impl Iterator<Item = &[i64]> {
        self.directions.iter().map(|direction| &direction[..])
    }

    /// For each direction, the steps over which the first number that it changes stays within what `bounds` gives for its
    /// value at the origin, and no other falls to zero.
    pub fn steps(&self, bounds: impl Fn(i64) -> (i64, i64)) -> Vec<RangeInclusive<i64>> {
        let along = |direction: &Vector| {
            let at = pivot(direction).expect("a direction changes something");
            let (value, step) = (self.origin[at] as i64, direction[at]);
            let (low, high) = bounds(value);
            let (mut back, mut ahead) = ((value - low) / step, (high.min(LIMIT) - value) / step);
            for (&value, &step) in self.origin.iter().zip(direction).filter(|it| *it.1 != 0) {
                let way = if step > 0 { &mut back } else { &mut ahead };
                *way = (*way).min((value as i64 - 1) / step.abs());
            }
            -back.max(0)..=ahead.max(0)
        };
        self.directions.iter().map(along).collect()
    }

    /// Whether `steps` lead to `point`.
    #[inline]
    pub fn reaches(&self, point: &[u64], steps: &[RangeInclusive<i64>]) -> bool {
        let mut times = SmallVec::<[i64; MAX_RANK]>::new();
        (0..point.len()).all(|at| {
            let taken = self.directions.iter().zip(&times);
            let taken: i128 =
                taken.map(|(it, &times)| i128::from(it[at]) * i128::from(times)).sum();
            let rest = i128::from(point[at]) - i128::from(self.origin[at]) - taken;
            let Some(&step) =
                self.directions.get(times.len()).map(|it| &it[at]).filter(|it| **it != 0)
            else {
                return rest == 0;
            };
            let Ok(rest) = i64::try_from(rest) else { return false };
            times.push(rest / step);
            rest % step == 0 && steps[times.len() - 1].contains(&(rest / step))
        })
    }

    fn offset(&self, point: &Point) -> Option<Vector> {
        let difference = |(&to, &from): (&u64, &u64)| {
            (to == from || to.max(from) < LIMIT as u64).then(|| to.wrapping_sub(from) as i64)
        };
        point.iter().zip(&self.origin).map(difference).collect()
    }

    /// Euclid's algorithm, on each direction that begins where `vector` does.
    fn add(&mut self, mut vector: Vector) -> Option<()> {
        while let Some(at) = pivot(&vector) {
            let place = self.directions.partition_point(|it| pivot(it) < Some(at));
            let Some(rival) = self.directions.get_mut(place).filter(|it| it[at] != 0) else {
                self.directions.insert(place, vector);
                break;
            };
            while vector[at] != 0 {
                let times = rival[at] / vector[at];
                subtract(rival, &vector, times)?;
                std::mem::swap(rival, &mut vector);
            }
        }
        Some(())
    }

    /// With the points between its own, and steps that are as independent as they can be.
    fn filled(mut self) -> Option<Self> {
        for row in (0..self.directions.len()).rev() {
            let (own, later) = self.directions[row..].split_first_mut()?;
            let sign = own[pivot(own)?].signum();
            own.iter_mut().for_each(|step| *step *= sign);
            for other in later {
                let at = pivot(other)?;
                let times = own[at].div_euclid(other[at]);
                subtract(own, other, times)?;
            }
            let common = own.iter().fold(0, |common, &step| gcd(common, step.abs()));
            let divisor = common >> common.trailing_zeros().min(KEPT_TWOS);
            own.iter_mut().for_each(|step| *step /= divisor);
        }
        Some(self)
    }
}

/// The position of the first number that `vector` changes.
fn pivot(vector: &Vector) -> Option<usize> {
    vector.iter().position(|&step| step != 0)
}

fn subtract(from: &mut Vector, vector: &Vector, times: i64) -> Option<()> {
    from.iter_mut().zip(vector).try_for_each(|(own, other)| {
        *own =
            own.checked_sub(other.checked_mul(times)?).filter(|it| (-LIMIT..LIMIT).contains(it))?;
        Some(())
    })
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn point(numbers: [u64; 4]) -> Point {
        numbers.into_iter().collect()
    }

    #[test]
    fn three_points_on_a_line_give_the_line() {
        let at = |n: u64| point([n, u64::MAX, 3 * n + 1, 5000 - n]);
        assert!(Lattice::through(&at(100), &[at(130)]).is_none());
        let lattice = Lattice::through(&at(100), &[at(130), at(145)]).unwrap();
        let steps = lattice.steps(|n| (0, 100 * n));
        assert!((0..=5000).all(|n| lattice.reaches(&at(n), &steps) == (1..5000).contains(&n)));
        assert!(!lattice.reaches(&point([101, u64::MAX, 303, 4899]), &steps));
        assert!(!lattice.reaches(&point([101, 7, 304, 4899]), &steps));
    }

    #[test]
    fn a_lattice_reaches_exactly_the_sums_of_its_steps() {
        let at = |a: u64, b: u64| point([a, 9, 2 * b + a, b]);
        let others = [at(4, 8), at(7, 9), at(6, 12), at(2, 3)];
        let lattice = Lattice::through(&at(5, 8), &others).unwrap();
        let (steps, [u, v]) = ([-2..=1, -1..=2], [0, 1].map(|row| &lattice.directions[row]));
        let sum = |s: i64, t: i64| {
            point(
                [0, 1, 2, 3]
                    .map(|at| lattice.origin[at].wrapping_add_signed(s * u[at] + t * v[at])),
            )
        };
        let reached = Vec::from_iter((-2..=1).flat_map(|s| (-1..=2).map(move |t| sum(s, t))));
        for own in (0..20 * 40 * 20).map(|n| point([n % 20, 9, n / 20 % 40, n / 800])) {
            assert_eq!(lattice.reaches(&own, &steps), reached.contains(&own), "{own:?}");
        }
    }
}
