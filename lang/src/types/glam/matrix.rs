//! The methods of square matrices, whose parts are their columns.

use trilby_macros::standard;

use super::{
    __Parts,
    quaternion::__Quaternion,
    vector::{__FloatVector, __Vector2, __Vector3},
};
use crate::{reinterpret, types::device_type::Element};

pub(super) type Scalar<M> = <<M as __Parts>::Part as __Parts>::Part;

#[rustfmt::skip]
#[standard(inherent)]
pub trait __Matrix: __Parts<Part: __FloatVector> + Element {
    type Flat: Element;
    type Nested: Element;

    fn from_cols_array(elements: &Self::Flat) -> Self { reinterpret(*elements) }
    fn from_cols_array_2d(elements: &Self::Nested) -> Self { reinterpret(*elements) }
    fn to_cols_array(&self) -> Self::Flat { reinterpret(*self) }
    fn to_cols_array_2d(&self) -> Self::Nested { reinterpret(*self) }
    fn from_cols_slice(elements: &[Scalar<Self>]) -> Self { Self::__by_place(|column, row| elements[column * Self::LEN + row]) }
    fn from_diagonal(diagonal: Self::Part) -> Self {
        Self::__by_place(|column, row| if column == row { diagonal.__parts()[row] } else { 0u8.cast() })
    }
    fn col(&self, index: usize) -> Self::Part { *self.__at(index) }
    fn col_mut(&mut self, index: usize) -> &mut Self::Part { self.__at_mut(index) }
    fn row(&self, index: usize) -> Self::Part { self.transpose().col(index) }
    fn transpose(&self) -> Self {
        let [a, b, c, d] = (*self).__parts().map(|column: Self::Part| column.__parts());
        Self::__build(|row| <Self::Part>::__of([a[row], b[row], c[row], d[row]]))
    }
    fn mul_scalar(&self, factor: Scalar<Self>) -> Self { (*self).__map(|column: Self::Part| column.__scaled(factor)) }
    fn div_scalar(&self, divisor: Scalar<Self>) -> Self { (*self).__map(|column: Self::Part| column.__shrunk(divisor)) }
    fn mul_diagonal_scale(&self, scale: Self::Part) -> Self { Self::__build(|index| (*self).__parts()[index].__scaled(scale.__parts()[index])) }
    fn abs(&self) -> Self { (*self).__map(|column: Self::Part| column.__map(|it: Scalar<Self>| it.abs())) }
    fn diagonal(&self) -> Self::Part { <Self::Part>::__build(|index| (*self).__parts()[index].__parts()[index]) }
    fn abs_diff_eq(&self, other: Self, limit: Scalar<Self>) -> bool {
        (*self).__all(|index, column: Self::Part| column.abs_diff_eq(other.__parts()[index], limit))
    }
    fn is_finite(&self) -> bool { (*self).__all(|_, column: Self::Part| column.is_finite()) }
    fn is_nan(&self) -> bool { !(*self).__all(|_, column: Self::Part| !column.is_nan()) }

    fn determinant(&self) -> Scalar<Self> {
        let [x, y, z, w] = (*self).__parts();
        x.dot(Self::__cofactors(y, z, w))
    }
    fn inverse(&self) -> Self {
        let [x, y, z, w] = (*self).__parts();
        let (first, third) = (Self::__cofactors(y, z, w), Self::__cofactors(x, y, w));
        let [second, fourth] = [Self::__cofactors(x, z, w), Self::__cofactors(x, y, z)].map(|it: Self::Part| it.__negated());
        // Negating gives another zero than swapping the columns does.
        let second = if Self::LEN == 3 { Self::__cofactors(z, x, w) } else { second };
        Self::__of([first, second, third, fourth]).transpose().mul_scalar(x.dot(first).recip())
    }
    fn try_inverse(&self) -> Option<Self> { Some(self.inverse()).filter(|it: &Self| it.is_finite()) }
    fn inverse_or_zero(&self) -> Self { self.try_inverse().unwrap_or(Self::__by_place(|_, _| 0u8.cast())) }

    fn __by_place(element: impl Fn(usize, usize) -> Scalar<Self>) -> Self {
        Self::__build(|column| <Self::Part>::__build(|row| element(column, row)))
    }
    fn __apply(self, vector: Self::Part) -> Self::Part {
        self.__reduce(|index, column: Self::Part| column.__scaled(vector.__parts()[index]), |a: Self::Part, b| a.__plus(b))
    }
    fn __apply_transposed(self, vector: Self::Part) -> Self::Part { self.__map(|column: Self::Part| column.dot(vector)) }
    fn __sum(self, other: Self) -> Self { self.__zip(other, |a: Self::Part, b| a.__plus(b)) }
    fn __difference(self, other: Self) -> Self { self.__zip(other, |a: Self::Part, b| a.__minus(b)) }
    fn __product(self, other: Self) -> Self { other.__map(|column: Self::Part| self.__apply(column)) }
    /// `other`, cut down to this size or filled up from the identity.
    fn __resized<M: __Matrix<Part: __Parts<Part = Scalar<Self>>>>(other: M) -> Self {
        Self::__by_place(|column, row| {
            if column.max(row) < M::LEN { other.__parts()[column].__parts()[row] } else { ((column == row) as u8).cast() }
        })
    }
    /// Those of the first column, if the others begin with these.
    fn __cofactors(a: Self::Part, b: Self::Part, c: Self::Part) -> Self::Part {
        let (a, b, c) = (a.__parts(), b.__parts(), c.__parts());
        let cross = |r: usize, s: usize| a[r] * b[s] - b[r] * a[s];
        let pair = |r: usize, s: usize| b[r] * c[s] - c[r] * b[s];
        let minor = |r: usize, s: usize, t: usize| a[r] * pair(s, t) - a[s] * pair(r, t) + a[t] * pair(r, s);
        <Self::Part>::__of(match Self::LEN {
            2 => [a[1], -a[0], a[0], a[0]],
            3 => [cross(1, 2), cross(2, 0), cross(0, 1), a[0]],
            _ => [minor(1, 2, 3), -minor(0, 2, 3), minor(0, 1, 3), -minor(0, 1, 2)],
        })
    }
    /// The identity, with the rotation from the axis `from` towards the axis `to`.
    fn __turn(from: usize, to: usize, angle: Scalar<Self>) -> Self {
        let (sine, cosine) = angle.sin_cos();
        Self::__by_place(|column, row| match (column == from || column == to, row == from || row == to) {
            (true, true) => if column == row { cosine } else if column == from { sine } else { -sine },
            _ => ((column == row) as u8).cast(),
        })
    }
}

#[rustfmt::skip]
#[standard(inherent)]
pub trait __Matrix2: __Matrix {
    fn from_cols(x: Self::Part, y: Self::Part) -> Self { Self::__of([x, y, y, y]) }
    fn from_angle(angle: Scalar<Self>) -> Self { Self::__turn(0, 1, angle) }
    fn from_scale_angle(scale: Self::Part, angle: Scalar<Self>) -> Self { Self::from_angle(angle).mul_diagonal_scale(scale) }
    fn from_rows(x: Self::Part, y: Self::Part) -> Self { Self::from_cols(x, y).transpose() }
    fn add_mat2(&self, other: &Self) -> Self { (*self).__sum(*other) }
    fn sub_mat2(&self, other: &Self) -> Self { (*self).__difference(*other) }
    fn transpose_mul_vec2(&self, vector: Self::Part) -> Self::Part { (*self).__apply_transposed(vector) }
    fn mul_mat2(&self, other: &Self) -> Self { (*self).__product(*other) }
    fn mul_vec2(&self, vector: Self::Part) -> Self::Part { (*self).__apply(vector) }
}

/// The matrices that can rotate space.
#[rustfmt::skip]
#[standard(inherent)]
pub trait __Spatial: __Matrix {
    type Three: __Vector3<Part = Scalar<Self>>;
    type Rotation: __Quaternion<Part = Scalar<Self>>;

    fn from_rotation_x(angle: Scalar<Self>) -> Self { Self::__turn(1, 2, angle) }
    fn from_rotation_y(angle: Scalar<Self>) -> Self { Self::__turn(2, 0, angle) }
    fn from_rotation_z(angle: Scalar<Self>) -> Self { Self::__turn(0, 1, angle) }

    /// Rodrigues' formula.
    fn from_axis_angle(axis: Self::Three, angle: Scalar<Self>) -> Self {
        let (axis, (sine, cosine)) = (axis.__parts(), angle.sin_cos());
        Self::__by_place(|column, row| {
            if column.max(row) == 3 {
                return ((column == row) as u8).cast();
            }
            let along = axis[column] * axis[row] * (1u8.cast::<Scalar<Self>>() - cosine);
            match (row + 3 - column) % 3 {
                0 => along + cosine,
                1 => along + axis[(row + 1) % 3] * sine,
                _ => along - axis[(column + 1) % 3] * sine,
            }
        })
    }

    fn from_quat(rotation: Self::Rotation) -> Self {
        let ([x, y, z, w], zero, one) = (rotation.__parts(), 0u8.cast(), 1u8.cast());
        let twice = |a: Scalar<Self>, b: Scalar<Self>| a * (b + b);
        let diagonal = |a: Scalar<Self>, b: Scalar<Self>| 1u8.cast::<Scalar<Self>>() - (twice(a, a) + twice(b, b));
        let columns = [
            [diagonal(y, z), twice(x, y) + twice(w, z), twice(x, z) - twice(w, y), zero],
            [twice(x, y) - twice(w, z), diagonal(x, z), twice(y, z) + twice(w, x), zero],
            [twice(x, z) + twice(w, y), twice(y, z) - twice(w, x), diagonal(x, y), zero],
            [zero, zero, zero, one],
        ];
        Self::__build(|index| <Self::Part>::__of(columns[index]))
    }
}

#[rustfmt::skip]
#[standard(inherent)]
pub trait __Matrix3: __Spatial {
    type Two: __Vector2<Part = Scalar<Self>>;
    type Larger: __Matrix<Part: __Parts<Part = Scalar<Self>>>;

    fn from_cols(x: Self::Part, y: Self::Part, z: Self::Part) -> Self { Self::__of([x, y, z, z]) }
    fn from_mat4(larger: Self::Larger) -> Self { Self::__resized(larger) }
    fn from_rows(x: Self::Part, y: Self::Part, z: Self::Part) -> Self { Self::from_cols(x, y, z).transpose() }
    fn add_mat3(&self, other: &Self) -> Self { (*self).__sum(*other) }
    fn sub_mat3(&self, other: &Self) -> Self { (*self).__difference(*other) }
    fn transpose_mul_vec3(&self, vector: Self::Part) -> Self::Part { (*self).__apply_transposed(vector) }
    fn mul_mat3(&self, other: &Self) -> Self { (*self).__product(*other) }
    fn mul_vec3(&self, vector: Self::Part) -> Self::Part { (*self).__apply(vector) }

    fn from_angle(angle: Scalar<Self>) -> Self { Self::__turn(0, 1, angle) }
    fn from_scale(scale: Self::Two) -> Self { Self::from_diagonal(Self::__in_plane(scale)) }
    fn from_translation(shift: Self::Two) -> Self {
        let [x, y, ..] = Self::from_diagonal(<Self::Part>::splat(1u8.cast())).__parts();
        Self::from_cols(x, y, Self::__in_plane(shift))
    }
    fn from_scale_angle_translation(scale: Self::Two, angle: Scalar<Self>, shift: Self::Two) -> Self {
        let [x, y, ..] = Self::from_angle(angle).mul_diagonal_scale(Self::__in_plane(scale)).__parts();
        Self::from_cols(x.__with(2, 0u8.cast()), y.__with(2, 0u8.cast()), Self::__in_plane(shift))
    }
    fn transform_point2(&self, point: Self::Two) -> Self::Two { <Self::Two>::__of(self.mul_vec3(Self::__in_plane(point)).__parts()) }
    fn transform_vector2(&self, vector: Self::Two) -> Self::Two {
        let ([a, b, ..], [x, y, ..]) = ((*self).__parts(), vector.__parts());
        <Self::Two>::__of(a.__scaled(x).__plus(b.__scaled(y)).__parts())
    }
    fn __in_plane(place: Self::Two) -> Self::Part {
        <Self::Part>::__build(|index| if index < 2 { place.__parts()[index] } else { 1u8.cast() })
    }
}

#[rustfmt::skip]
#[standard(inherent)]
pub trait __Matrix4: __Spatial {
    type Smaller: __Matrix<Part: __Parts<Part = Scalar<Self>>>;

    fn from_cols(x: Self::Part, y: Self::Part, z: Self::Part, w: Self::Part) -> Self { Self::__of([x, y, z, w]) }
    fn from_mat3(smaller: Self::Smaller) -> Self { Self::__resized(smaller) }
    fn from_rows(x: Self::Part, y: Self::Part, z: Self::Part, w: Self::Part) -> Self { Self::from_cols(x, y, z, w).transpose() }
    fn add_mat4(&self, other: &Self) -> Self { (*self).__sum(*other) }
    fn sub_mat4(&self, other: &Self) -> Self { (*self).__difference(*other) }
    fn transpose_mul_vec4(&self, vector: Self::Part) -> Self::Part { (*self).__apply_transposed(vector) }
    fn mul_mat4(&self, other: &Self) -> Self { (*self).__product(*other) }
    fn mul_vec4(&self, vector: Self::Part) -> Self::Part { (*self).__apply(vector) }
    fn from_scale(scale: Self::Three) -> Self { Self::from_diagonal(Self::__point(scale)) }
    fn from_translation(shift: Self::Three) -> Self {
        let [x, y, z, _] = Self::from_diagonal(<Self::Part>::splat(1u8.cast())).__parts();
        Self::__of([x, y, z, Self::__point(shift)])
    }
    fn from_mat3_translation(smaller: Self::Smaller, shift: Self::Three) -> Self {
        let [x, y, z, _] = Self::from_mat3(smaller).__parts();
        Self::__of([x, y, z, Self::__point(shift)])
    }
    fn from_rotation_translation(rotation: Self::Rotation, shift: Self::Three) -> Self {
        let [x, y, z, _] = Self::from_quat(rotation).__parts();
        Self::__of([x, y, z, Self::__point(shift)])
    }
    fn from_scale_rotation_translation(scale: Self::Three, rotation: Self::Rotation, shift: Self::Three) -> Self {
        let (axes, factors) = (Self::from_quat(rotation).__parts(), scale.__parts());
        Self::__build(|index| if index < 3 { axes[index].__scaled(factors[index]) } else { Self::__point(shift) })
    }
    fn transform_point3(&self, point: Self::Three) -> Self::Three {
        <Self::Three>::__of(self.mul_vec4(Self::__point(point)).__parts())
    }
    fn project_point3(&self, point: Self::Three) -> Self::Three {
        let image = self.mul_vec4(Self::__point(point));
        <Self::Three>::__of(image.__shrunk(image.__parts()[3]).__parts())
    }
    fn transform_vector3(&self, vector: Self::Three) -> Self::Three {
        let ([a, b, c, _], [x, y, z, _]) = ((*self).__parts(), vector.__parts());
        <Self::Three>::__of(a.__scaled(x).__plus(b.__scaled(y)).__plus(c.__scaled(z)).__parts())
    }
    fn __point(place: Self::Three) -> Self::Part {
        let [x, y, z, _] = place.__parts();
        <Self::Part>::__of([x, y, z, 1u8.cast()])
    }
}
