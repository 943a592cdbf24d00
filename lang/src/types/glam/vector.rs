//! The methods of vectors and their masks.

use std::ops::Neg;

use trilby_macros::standard;

use super::{__Parts, assemble};
use crate::{DeviceType, Float, Number, standard::emit};

/// A number that is not a `T`.
pub trait Unlike<T> {}

macro_rules! unlike {
    ($($ty:ty: $($other:ty)*;)*) => {$($(impl Unlike<$other> for $ty {})*)*};
}
unlike! { f32: f64 i32 u32; f64: f32 i32 u32; i32: f32 f64 u32; u32: f32 f64 i32; }

#[rustfmt::skip]
#[standard(inherent)]
pub trait __Mask: __Parts<Part = bool> {
    fn splat(value: bool) -> Self { Self::__build(|_| value) }
    fn all(self) -> bool { self.__all(|_, it| it) }
    fn any(self) -> bool { !self.__all(|_, it| !it) }
    fn bitmask(self) -> u32 { self.__reduce(|index, it| (it as u32) << index, |a, b| a | b) }
    fn test(&self, index: usize) -> bool { *self.__at(index) }
}

#[rustfmt::skip]
#[standard(inherent)]
pub trait __Vector: __Parts<Part: Number> {
    type Mask: __Mask;
    type Array: DeviceType + Copy + std::ops::Index<usize, Output = Self::Part>;

    fn splat(value: Self::Part) -> Self { Self::__build(|_| value) }
    fn from_array(array: Self::Array) -> Self { Self::__build(|index| array[index]) }
    fn to_array(&self) -> Self::Array { Self::__array(*self) }
    fn from_slice(slice: &[Self::Part]) -> Self { Self::__build(|index| slice[index]) }
    fn write_to_slice(self, slice: &mut [Self::Part]) { slice[..Self::LEN].copy_from_slice(&self.__parts()[..Self::LEN]) }
    fn map<F: FnMut(Self::Part) -> Self::Part>(self, f: F) -> Self { self.__map(f) }
    fn with_x(self, x: Self::Part) -> Self { self.__with(0, x) }
    fn with_y(self, y: Self::Part) -> Self { self.__with(1, y) }

    fn select(mask: Self::Mask, then: Self, otherwise: Self) -> Self {
        Self::__build(|index| if mask.__parts()[index] { then.__parts()[index] } else { otherwise.__parts()[index] })
    }
    fn cmpeq(self, other: Self) -> Self::Mask { self.__zip(other, |a, b| a == b) }
    fn cmpne(self, other: Self) -> Self::Mask { self.__zip(other, |a, b| a != b) }
    fn cmplt(self, other: Self) -> Self::Mask { self.__zip(other, |a, b| a < b) }
    fn cmple(self, other: Self) -> Self::Mask { self.__zip(other, |a, b| a <= b) }
    fn cmpgt(self, other: Self) -> Self::Mask { self.__zip(other, |a, b| a > b) }
    fn cmpge(self, other: Self) -> Self::Mask { self.__zip(other, |a, b| a >= b) }

    // With a NaN on either side, these give the second.
    fn min(self, other: Self) -> Self { self.__zip(other, |a, b| if a < b { a } else { b }) }
    fn max(self, other: Self) -> Self { self.__zip(other, |a, b| if a > b { a } else { b }) }
    fn clamp(self, min: Self, max: Self) -> Self { self.max(min).min(max) }
    fn min_element(self) -> Self::Part { self.__pairwise(true, |a, b| if a < b { a } else { b }) }
    fn max_element(self) -> Self::Part { self.__pairwise(true, |a, b| if a > b { a } else { b }) }
    fn min_position(self) -> usize { self.__position(|later, best| if Self::LEN == 2 { !(best <= later) } else { later < best }) }
    fn max_position(self) -> usize { self.__position(|later, best| if Self::LEN == 2 { !(best >= later) } else { later > best }) }
    fn __position(self, beats: impl Fn(Self::Part, Self::Part) -> bool) -> usize {
        self.__reduce(|index, it| (index, it), |a, b| if beats(b.1, a.1) { b } else { a }).0
    }
    fn element_product(self) -> Self::Part { self.__pairwise(Self::IS_SSE, |a, b| a * b) }

    fn element_sum(self) -> Self::Part {
        let [x, y, z, _] = self.__parts();
        if Self::IS_SSE && Self::LEN == 3 { x + y + (z + <Self::Part>::ZERO) } else { self.__pairwise(Self::IS_SSE, |a, b| a + b) }
    }

    fn dot(self, other: Self) -> Self::Part {
        let products: Self = self.__times(other);
        let [x, y, z, w] = products.__parts();
        if Self::IS_SSE && Self::LEN == 4 { (x + z) + (y + w) } else { products.__reduce(|_, it| it, |a, b| a + b) }
    }
    fn dot_into_vec(self, other: Self) -> Self { Self::splat(self.dot(other)) }
    fn length_squared(self) -> Self::Part { self.dot(self) }

    #[intrinsic(emit(|e, arguments| assemble(e, &<Self::Array>::ty(), &arguments[0], Self::LEN)))]
    fn __array(self) -> Self::Array;
    fn __with(self, place: usize, value: Self::Part) -> Self {
        Self::__build(|index| if index == place { value } else { self.__parts()[index] })
    }
    /// As `__reduce`, but four parts combine as two pairs if `in_pairs`.
    fn __pairwise(self, in_pairs: bool, f: impl Fn(Self::Part, Self::Part) -> Self::Part) -> Self::Part {
        let [x, y, z, w] = self.__parts();
        if in_pairs && Self::LEN == 4 { f(f(x, y), f(z, w)) } else { self.__reduce(|_, it| it, f) }
    }
    fn __plus(self, other: Self) -> Self { self.__zip(other, |a, b| a + b) }
    fn __minus(self, other: Self) -> Self { self.__zip(other, |a, b| a - b) }
    fn __times(self, other: Self) -> Self { self.__zip(other, |a, b| a * b) }
    fn __scaled(self, factor: Self::Part) -> Self { self.__map(|it| it * factor) }
    fn __shrunk(self, divisor: Self::Part) -> Self { self.__map(|it| it / divisor) }
}

macro_rules! signed {
    ($($name:ident: $bound:path, |$it:ident| $is_negative:expr;)*) => {$(
        #[rustfmt::skip]
        #[standard(inherent)]
        pub trait $name: __Vector<Part: $bound + Neg<Output = <Self as __Parts>::Part>> {
            fn abs(self) -> Self { self.__map(|it: Self::Part| it.abs()) }
            fn signum(self) -> Self { self.__map(|it: Self::Part| it.signum()) }
            fn rem_euclid(self, other: Self) -> Self { self.__zip(other, |a: Self::Part, b| a.rem_euclid(b)) }
            fn div_euclid(self, other: Self) -> Self { self.__zip(other, |a: Self::Part, b| a.div_euclid(b)) }
            fn is_negative_mask(self) -> Self::Mask { self.__map(|$it: Self::Part| $is_negative) }
            fn is_negative_bitmask(self) -> u32 { self.is_negative_mask().bitmask() }
            fn distance_squared(self, other: Self) -> Self::Part { self.__minus(other).length_squared() }
        }
    )*};
}
signed! {
    __SignedIntegers: crate::Int, |it| it < <Self::Part>::ZERO;
    __SignedFloats: Float, |it| it.is_sign_negative();
}

macro_rules! floats {
    ($($whole:ident)*; $($function:ident)*) => {
        #[rustfmt::skip]
        #[standard(inherent)]
        pub trait __FloatVector: __Vector<Part: Float> {
            // SSE2's go through integers, which have no -0.
            $(fn $whole(self) -> Self {
                self.__map(|it: Self::Part| if Self::IS_SSE { it.$whole() + <Self::Part>::ZERO } else { it.$whole() })
            })*
            $(fn $function(self) -> Self { self.__map(|it: Self::Part| it.$function()) })*
            fn __negated(self) -> Self { self.__map(|it: Self::Part| -it) }
            fn fract(self) -> Self { self.__minus(self.trunc()) }
            fn fract_gl(self) -> Self { self.__minus(self.floor()) }
            fn powf(self, exponent: Self::Part) -> Self { self.__map(|it: Self::Part| it.powf(exponent)) }
            fn copysign(self, sign: Self) -> Self { self.__zip(sign, |a: Self::Part, b| a.copysign(b)) }
            fn saturate(self) -> Self { self.clamp(Self::splat(<Self::Part>::ZERO), Self::splat(<Self::Part>::ONE)) }
            fn mul_add(self, factor: Self, addend: Self) -> Self {
                Self::__build(|index| self.__parts()[index].mul_add(factor.__parts()[index], addend.__parts()[index]))
            }
            fn is_finite(self) -> bool { self.__all(|_, it: Self::Part| it.is_finite()) }
            fn is_nan(self) -> bool { !self.__all(|_, it: Self::Part| !it.is_nan()) }
            fn is_finite_mask(self) -> Self::Mask { self.__map(|it: Self::Part| it.is_finite()) }
            fn is_nan_mask(self) -> Self::Mask { self.__map(|it: Self::Part| it.is_nan()) }
            fn abs_diff_eq(self, other: Self, limit: Self::Part) -> bool {
                self.__minus(other).__all(|_, it: Self::Part| it.abs() <= limit)
            }

            /// The angle of a `cosine` that rounding may have taken beyond 1.
            fn __arc(cosine: Self::Part) -> Self::Part { cosine.clamp(-<Self::Part>::ONE, <Self::Part>::ONE).acos() }
            fn length(self) -> Self::Part { self.length_squared().sqrt() }
            fn length_recip(self) -> Self::Part { self.length().recip() }
            fn distance(self, other: Self) -> Self::Part { self.__minus(other).length() }
            fn is_normalized(self) -> bool { (self.length_squared() - <Self::Part>::ONE).abs() <= 2e-4f64.cast() }
            fn normalize(self) -> Self {
                if Self::IS_SSE { self.__shrunk(self.length()) } else { self.__scaled(self.length_recip()) }
            }
            fn try_normalize(self) -> Option<Self> {
                let factor = self.length_recip();
                (<Self::Part>::ZERO < factor && factor < <Self::Part>::INFINITY).then_some(self.__scaled(factor))
            }
            fn normalize_and_length(self) -> (Self, Self::Part) {
                let fallback = (Self::__build(|index| ((index == 0) as u8).cast()), <Self::Part>::ZERO);
                self.try_normalize().map_or(fallback, |unit| (unit, self.length()))
            }
            fn normalize_or(self, fallback: Self) -> Self { self.try_normalize().unwrap_or(fallback) }
            fn normalize_or_zero(self) -> Self { self.normalize_or(Self::splat(<Self::Part>::ZERO)) }
            fn clamp_length(self, min: Self::Part, max: Self::Part) -> Self {
                if self.length_squared() < min * min { self.__as_long_as(min) } else { self.clamp_length_max(max) }
            }
            fn clamp_length_min(self, min: Self::Part) -> Self {
                if self.length_squared() < min * min { self.__as_long_as(min) } else { self }
            }
            fn clamp_length_max(self, max: Self::Part) -> Self {
                if self.length_squared() > max * max { self.__as_long_as(max) } else { self }
            }
            fn __as_long_as(self, length: Self::Part) -> Self { self.__shrunk(self.length()).__scaled(length) }

            fn lerp(self, end: Self, share: Self::Part) -> Self {
                self.__scaled(<Self::Part>::ONE - share).__plus(end.__scaled(share))
            }
            fn move_towards(self, goal: Self, step: Self::Part) -> Self {
                let (way, left) = (goal.__minus(self), goal.distance(self));
                if left <= step || left <= 1e-4f64.cast() { goal } else { self.__plus(way.__as_long_as(step)) }
            }
            fn step(self, other: Self) -> Self { self.__zip(other, |edge: Self::Part, it| (!(it < edge) as u8).cast()) }
            fn smoothstep(self, low: Self, high: Self) -> Self {
                let share: Self = self.__minus(low).__zip(high.__minus(low), |a: Self::Part, b| a / b);
                share.saturate().__map(|it: Self::Part| it * it * (3u8.cast::<Self::Part>() - (it + it)))
            }
            fn midpoint(self, other: Self) -> Self { self.__plus(other).__scaled(0.5f32.cast()) }
            fn project_onto(self, line: Self) -> Self { line.__scaled(self.dot(line) / line.length_squared()) }
            fn project_onto_normalized(self, line: Self) -> Self { line.__scaled(self.dot(line)) }
            fn reject_from(self, line: Self) -> Self { self.__minus(self.project_onto(line)) }
            fn reject_from_normalized(self, line: Self) -> Self { self.__minus(self.project_onto_normalized(line)) }
            fn reflect(self, normal: Self) -> Self { self.__minus(normal.__scaled(self.dot(normal) + self.dot(normal))) }
            fn refract(self, normal: Self, ratio: Self::Part) -> Self {
                let (cosine, zero, one) = (self.dot(normal), <Self::Part>::ZERO, <Self::Part>::ONE);
                let square = one - ratio * ratio * (one - cosine * cosine);
                let bent = self.__scaled(ratio).__minus(normal.__scaled(ratio * cosine + square.sqrt()));
                if square >= zero { bent } else { Self::splat(zero) }
            }
        }
    };
}
floats!(floor ceil round trunc; recip sqrt exp exp2 ln log2 sin cos);

/// The methods of integer vectors, with the operations that go part by part and those that may give `None`.
macro_rules! integers {
    ($($method:ident)*; $($checked:ident)*) => {
        #[rustfmt::skip]
        #[standard(inherent)]
        pub trait __IntegerVector: __Vector<Part: crate::Int> {
            $(fn $method(self, other: Self) -> Self { self.__zip(other, |a: Self::Part, b| a.$method(b)) })*
            $(fn $checked(self, other: Self) -> Option<Self> {
                let result = |index: usize| self.__parts()[index].$checked(other.__parts()[index]);
                self.__all(|index, _| result(index).is_some()).then(|| Self::__build(|index| result(index).unwrap_or(<Self::Part>::ZERO)))
            })*
            fn saturating_mul(self, other: Self) -> Self {
                self.__zip(other, |a: Self::Part, b| {
                    let is_negative = (a < <Self::Part>::ZERO) != (b < <Self::Part>::ZERO);
                    a.checked_mul(b).unwrap_or(if is_negative { <Self::Part>::MIN } else { <Self::Part>::MAX })
                })
            }
            fn manhattan_distance(self, other: Self) -> u32 { self.__distance(other, |a, b| a + b) }
            fn chebyshev_distance(self, other: Self) -> u32 { self.__distance(other, |a, b| if a > b { a } else { b }) }
            fn __distance(self, other: Self, combine: impl Fn(u32, u32) -> u32) -> u32 {
                self.max(other).wrapping_sub(self.min(other)).__reduce(|_, it: Self::Part| it.cast::<u32>(), combine)
            }
        }
    };
}
integers!(wrapping_add wrapping_sub wrapping_mul saturating_add saturating_sub; checked_add checked_sub checked_mul);

/// Declares the methods of the vectors of one size, with their casts.
macro_rules! sized {
    ($name:ident: $($cast:ident $scalar:ident $ty:ident),*; $($item:tt)*) => {
        #[standard(inherent)]
        pub trait $name: __Vector {
            $(#[only(Self::Part: Unlike<$scalar>)]
            fn $cast(self) -> glam::$ty { self.__map(|it: Self::Part| it.cast()) })*
            $($item)*
        }
    };
}

sized! {
    __Vector2: as_vec2 f32 Vec2, as_dvec2 f64 DVec2, as_ivec2 i32 IVec2, as_uvec2 u32 UVec2;
    type Longer: __Parts<Part = Self::Part>;
    type Longest: __Parts<Part = Self::Part>;

    fn new(x: Self::Part, y: Self::Part) -> Self { Self::__of([x, y, y, y]) }
    fn extend(self, z: Self::Part) -> Self::Longer {
        let [x, y, ..] = self.__parts();
        <Self::Longer>::__of([x, y, z, z])
    }
}

#[rustfmt::skip]
#[standard(inherent)]
pub trait __Plane: __Vector2<Part: Neg<Output = <Self as __Parts>::Part>> {
    fn perp(self) -> Self { Self::new(-self.__parts()[1], self.__parts()[0]) }
    fn perp_dot(self, other: Self) -> Self::Part {
        let ([a, b, ..], [c, d, ..]) = (self.__parts(), other.__parts());
        a * d - b * c
    }
    fn rotate(self, other: Self) -> Self {
        let ([a, b, ..], [c, d, ..]) = (self.__parts(), other.__parts());
        Self::new(a * c - b * d, a * d + b * c)
    }
}

#[rustfmt::skip]
#[standard(inherent)]
pub trait __FloatPlane: __Plane + __FloatVector {
    fn from_angle(angle: Self::Part) -> Self { Self::new(angle.cos(), angle.sin()) }
    fn to_angle(self) -> Self::Part { self.__parts()[1].atan2(self.__parts()[0]) }
    fn rotate_angle(self, angle: Self::Part) -> Self { self.rotate(Self::from_angle(angle)) }
    fn angle_to(self, other: Self) -> Self::Part {
        Self::__arc(self.dot(other) / (self.length() * other.length())) * self.perp_dot(other).signum()
    }
}

sized! {
    __Vector3: as_vec3 f32 Vec3, as_vec3a f32 Vec3A, as_dvec3 f64 DVec3, as_ivec3 i32 IVec3, as_uvec3 u32 UVec3;
    type Shorter: __Parts<Part = Self::Part>;
    type Longer: __Parts<Part = Self::Part>;

    fn new(x: Self::Part, y: Self::Part, z: Self::Part) -> Self { Self::__of([x, y, z, z]) }
    fn with_z(self, z: Self::Part) -> Self { self.__with(2, z) }
    fn truncate(self) -> Self::Shorter { <Self::Shorter>::__of(self.__parts()) }
    fn extend(self, w: Self::Part) -> Self::Longer {
        let [x, y, z, _] = self.__parts();
        <Self::Longer>::__of([x, y, z, w])
    }
    fn cross(self, other: Self) -> Self {
        let (a, b) = (self.__parts(), other.__parts());
        Self::__build(|index| {
            let (next, last) = ((index + 1) % 3, (index + 2) % 3);
            let first = a[next] * b[last];
            if const { Self::IS_SSE && cfg!(target_feature = "fma") } {
                (-a[last].cast::<f32>()).mul_add(b[next].cast(), first.cast()).cast()
            } else {
                first - a[last] * b[next]
            }
        })
    }
}

#[rustfmt::skip]
#[standard(inherent)]
pub trait __Space: __Vector3 + __FloatVector {
    fn angle_between(self, other: Self) -> Self::Part { Self::__arc(self.dot(other) / (self.length() * other.length())) }
    fn to_homogeneous(self) -> Self::Longer { self.extend(<Self::Part>::ONE) }
    fn from_homogeneous(point: Self::Longer) -> Self { Self::__of(point.__parts()).__shrunk(point.__parts()[3]) }
    fn rotate_x(self, angle: Self::Part) -> Self { self.__turned(1, 2, angle) }
    fn rotate_y(self, angle: Self::Part) -> Self { self.__turned(2, 0, angle) }
    fn rotate_z(self, angle: Self::Part) -> Self { self.__turned(0, 1, angle) }
    /// Rotated from the axis `from` towards the axis `to`.
    fn __turned(self, from: usize, to: usize, angle: Self::Part) -> Self {
        let (a, b, (sine, cosine)) = (self.__parts()[from], self.__parts()[to], angle.sin_cos());
        self.__with(from, a * cosine - b * sine).__with(to, a * sine + b * cosine)
    }
    fn any_orthogonal_vector(self) -> Self {
        let ([x, y, z, _], zero) = (self.__parts(), <Self::Part>::ZERO);
        Self::__of(if x.abs() > y.abs() { [-z, zero, x, x] } else { [zero, z, -y, -y] })
    }
    fn any_orthonormal_pair(self) -> (Self, Self) {
        let ([x, _, z, _], second) = (self.__parts(), self.any_orthonormal_vector());
        let (sign, factor) = (z.signum(), -(z.signum() + z).recip());
        (Self::new(<Self::Part>::ONE + sign * x * x * factor, sign * second.__parts()[0], -sign * x), second)
    }
    /// The second vector of the basis of Duff et al. (2017).
    fn any_orthonormal_vector(self) -> Self {
        let [x, y, z, _] = self.__parts();
        let factor = -(z.signum() + z).recip();
        Self::new(x * y * factor, z.signum() + y * y * factor, -y)
    }
}

sized! {
    __Vector4: as_vec4 f32 Vec4, as_dvec4 f64 DVec4, as_ivec4 i32 IVec4, as_uvec4 u32 UVec4;
    type Pair: __Parts<Part = Self::Part>;
    type Shorter: __Parts<Part = Self::Part>;

    fn new(x: Self::Part, y: Self::Part, z: Self::Part, w: Self::Part) -> Self { Self::__of([x, y, z, w]) }
    fn with_z(self, z: Self::Part) -> Self { self.__with(2, z) }
    fn with_w(self, w: Self::Part) -> Self { self.__with(3, w) }
    fn truncate(self) -> Self::Shorter { <Self::Shorter>::__of(self.__parts()) }
}
