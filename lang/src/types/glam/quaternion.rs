//! The methods of quaternions.

use trilby_macros::standard;

use super::{
    __Parts,
    vector::{__FloatVector, __Space, __Vector3},
};
use crate::Float;

#[rustfmt::skip]
#[standard(inherent)]
pub trait __Quaternion: __Parts<Part: Float> {
    type Four: __FloatVector<Part = Self::Part>;
    type Three: __Space<Part = Self::Part>;
    /// The vector in which the host computes a rotation.
    type Rotated: __Vector3<Part = Self::Part>;

    fn from_xyzw(x: Self::Part, y: Self::Part, z: Self::Part, w: Self::Part) -> Self { Self::__of([x, y, z, w]) }
    fn from_array(parts: [Self::Part; 4]) -> Self { Self::__of(parts) }
    fn from_vec4(parts: Self::Four) -> Self { Self::__of(parts.__parts()) }
    fn to_array(&self) -> [Self::Part; 4] { (*self).__parts() }
    fn from_slice(slice: &[Self::Part]) -> Self { Self::from_vec4(<Self::Four>::from_slice(slice)) }
    fn write_to_slice(self, slice: &mut [Self::Part]) { self.__four().write_to_slice(slice) }
    fn xyz(self) -> Self::Three { <Self::Three>::__of(self.__parts()) }

    fn from_axis_angle(axis: Self::Three, angle: Self::Part) -> Self {
        let (sine, cosine) = (angle * 0.5f32.cast()).sin_cos();
        let [x, y, z, _] = axis.__scaled(sine).__parts();
        Self::__of([x, y, z, cosine])
    }
    fn from_scaled_axis(turn: Self::Three) -> Self {
        let angle = turn.length();
        if angle == <Self::Part>::ZERO { Self::__identity() } else { Self::from_axis_angle(turn.__shrunk(angle), angle) }
    }
    /// Between opposite directions it is half a turn about some axis across them.
    fn from_rotation_arc(from: Self::Three, to: Self::Three) -> Self {
        let (cosine, one, epsilon) = (from.dot(to), <Self::Part>::ONE, <Self::Part>::EPSILON);
        if !(cosine.abs() > one - (epsilon + epsilon)) {
            let [x, y, z, _] = from.cross(to).__parts();
            return Self::__of([x, y, z, one + cosine]).normalize();
        }
        let half_turn = std::f64::consts::PI.cast();
        if cosine.is_sign_positive() { Self::__identity() } else { Self::from_axis_angle(from.any_orthonormal_vector(), half_turn) }
    }
    fn from_rotation_arc_colinear(from: Self::Three, to: Self::Three) -> Self {
        Self::from_rotation_arc(from, if from.dot(to) < <Self::Part>::ZERO { to.__negated() } else { to })
    }
    fn to_axis_angle(self) -> (Self::Three, Self::Part) {
        let (sine, zero, one) = (self.xyz().length(), <Self::Part>::ZERO, <Self::Part>::ONE);
        let half = sine.atan2(self.__parts()[3]);
        if sine >= 1e-8f64.cast() { (self.xyz().__shrunk(sine), half + half) } else { (<Self::Three>::new(one, zero, zero), zero) }
    }
    fn to_scaled_axis(self) -> Self::Three {
        let (axis, angle) = self.to_axis_angle();
        axis.__scaled(angle)
    }
    fn __identity() -> Self { Self::__build(|index| ((index == 3) as u8).cast()) }
    fn from_rotation_x(angle: Self::Part) -> Self { Self::__about(0, angle) }
    fn from_rotation_y(angle: Self::Part) -> Self { Self::__about(1, angle) }
    fn from_rotation_z(angle: Self::Part) -> Self { Self::__about(2, angle) }
    fn __about(axis: usize, angle: Self::Part) -> Self {
        let (sine, cosine) = (angle * 0.5f32.cast()).sin_cos();
        Self::__build(|index| if index == axis { sine } else if index == 3 { cosine } else { <Self::Part>::ZERO })
    }

    fn __four(self) -> Self::Four { <Self::Four>::__of(self.__parts()) }
    fn dot(self, other: Self) -> Self::Part { self.__four().dot(other.__four()) }
    fn length(self) -> Self::Part { self.__four().length() }
    fn length_squared(self) -> Self::Part { self.__four().length_squared() }
    fn length_recip(self) -> Self::Part { self.__four().length_recip() }
    fn normalize(self) -> Self { Self::from_vec4(self.__four().normalize()) }
    fn is_finite(self) -> bool { self.__four().is_finite() }
    fn is_nan(self) -> bool { self.__four().is_nan() }
    fn is_normalized(self) -> bool { self.__four().is_normalized() }
    fn is_near_identity(self) -> bool {
        let tolerance = if const { size_of::<Self::Part>() == 4 } { 1e-6f64 } else { 1e-14 };
        self.__parts()[3].abs() > <Self::Part>::ONE - tolerance.cast()
    }
    fn abs_diff_eq(self, other: Self, limit: Self::Part) -> bool { self.__four().abs_diff_eq(other.__four(), limit) }
    fn angle_between(self, other: Self) -> Self::Part { <Self::Three>::__arc(self.dot(other).abs()) * 2u8.cast() }
    fn inverse(self) -> Self { self.conjugate() }
    fn conjugate(self) -> Self {
        let [x, y, z, w] = self.__parts();
        Self::__of([-x, -y, -z, w])
    }

    /// It takes the shorter way.
    fn lerp(self, end: Self, share: Self::Part) -> Self {
        let (cosine, one) = (self.dot(end), <Self::Part>::ONE);
        let is_near = if Self::IS_SSE { cosine.is_sign_positive() } else { cosine >= <Self::Part>::ZERO };
        let end = end.__four().__scaled(if is_near { one } else { -one });
        Self::from_vec4(self.__four().lerp(end, share).normalize())
    }

    /// It takes the shorter way, and a straight one where the angle is too small to divide by its sine.
    fn slerp(self, end: Self, share: Self::Part) -> Self {
        let (start, cosine, one) = (self.__four(), self.dot(end), <Self::Part>::ONE);
        let end = if cosine < <Self::Part>::ZERO { end.__four().__negated() } else { end.__four() };
        if cosine.abs() > one - <Self::Part>::EPSILON {
            return Self::from_vec4(start.lerp(end, share).normalize());
        }
        let angle = cosine.abs().acos();
        let sum = start.__scaled((angle * (one - share)).sin()).__plus(end.__scaled((angle * share).sin()));
        Self::from_vec4(sum.__shrunk(angle.sin()))
    }

    /// The sum, over the units 1, i, j and k, of that part of `self` times the unit times `other`.
    fn mul_quat(self, other: Self) -> Self {
        let ([i, j, k, real], [x, y, z, w]) = (self.__parts(), other.__parts());
        let term = |factor: Self::Part, parts: [Self::Part; 4]| <Self::Four>::__of(parts).__scaled(factor);
        let first = term(real, [x, y, z, w]).__plus(term(i, [w, -z, y, -x]));
        let (third, fourth) = (term(j, [z, w, -x, -y]), term(k, [-y, x, w, -z]));
        Self::from_vec4(if Self::IS_SSE { first.__plus(third.__plus(fourth)) } else { first.__plus(third).__plus(fourth) })
    }

    fn mul_vec3(self, vector: Self::Three) -> Self::Three { self.__rotate(vector) }
    fn __rotate<V: __Parts<Part = Self::Part>>(self, vector: V) -> V {
        let (axis, vector) = (<Self::Rotated>::__of(self.__parts()), <Self::Rotated>::__of(vector.__parts()));
        let (real, along) = (self.__parts()[3], vector.dot(axis));
        let level = vector.__scaled(real * real - axis.length_squared()).__plus(axis.__scaled(along + along));
        V::__of(level.__plus(axis.cross(vector).__scaled(real + real)).__parts())
    }
}
