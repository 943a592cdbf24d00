//! Which of glam's types have which fields, methods, operators and conversions.

use glam::*;
use trilby_macros::standard;

use super::{__Parts, matrix::*, operators::*, quaternion::*, swizzles::*, vector::*};
use crate::{
    DeviceType,
    source::lookup::Named,
    standard::folds::{__Product, __Sum},
    types::{device_type::Constant, ty::Ty, words::Words},
};

/// `$new` takes all the fields, and `$parts` is an array of those of `$this`.
macro_rules! parts {
    ($ty:ident: $part:ty [$($field:ident)*], $new:ident, $is_sse:expr, [$($operators:ident)*], |$this:ident| $parts:expr) => {
        impl Named for $ty {}

        impl __Parts for $ty {
            type Part = $part;
            const LEN: usize = [$(stringify!($field)),*].len();
            const IS_SSE: bool = $is_sse && Vec4::USES_SSE2;
        }

        impl DeviceType for $ty {
            fn ty() -> Ty {
                let fields = [$(stringify!($field)),*].into_iter().chain(padding::<Self>());
                let fields = Vec::from_iter(fields.map(|name| (name, <$part>::ty())));
                let offsets = Vec::from_iter((0..fields.len()).map(|position| position * size_of::<$part>()));
                Ty::of_struct::<Self>(fields, &offsets).with_overloads(|| [$($operators::<Self>()),*].into_iter().flatten().collect())
            }

            fn to_constant(&self) -> Constant {
                let $this = *self;
                let parts: [$part; Self::LEN] = $parts;
                let padding = padding::<Self>().map(|_| &parts[Self::LEN - 1]);
                Constant::Parts(parts.iter().chain(padding).map(DeviceType::to_constant).collect())
            }

            fn restore(words: &mut Words<'_>) -> Box<Self> {
                $(let $field = *<$part>::restore(words);)*
                if padding::<Self>().is_some() {
                    <$part>::restore(words);
                }
                Box::new(Self::$new($($field),*))
            }
        }
    };
}

/// The name of the field that fills a type of three numbers which is as large as four.
fn padding<T: __Parts>() -> Option<&'static str> {
    (T::LEN == 3 && size_of::<T>() == 4 * size_of::<T::Part>()).then_some("padding")
}

macro_rules! masks {
    ($($ty:ident $fields:tt)*) => {$(
        parts!($ty: bool $fields, new, false, [of_mask], |it| it.into());
        impl __Mask for $ty {}

        #[standard]
        impl From<[bool; <$ty>::LEN]> for $ty {
            fn from(array: [bool; <$ty>::LEN]) -> Self { Self::__build(|index| array[index]) }
        }

        #[standard]
        impl From<$ty> for [bool; <$ty>::LEN] {
            fn from(mask: $ty) -> Self { std::array::from_fn(|index| mask.__parts()[index]) }
        }
    )*};
}
masks!(BVec2 [x y] BVec3 [x y z] BVec3A [x y z] BVec4 [x y z w] BVec4A [x y z w]);

macro_rules! vector {
    ($ty:ident: $scalar:ident [$($field:ident)*], $mask:ident, $is_sse:expr, $operators:tt, [$($kind:ident)*]) => {
        parts!($ty: $scalar [$($field)*], new, $is_sse, $operators, |it| it.to_array());
        $(impl $kind for $ty {})*

        impl __Vector for $ty {
            type Mask = $mask;
            type Array = [$scalar; Self::LEN];
        }

        vector!(@from [$scalar; <$ty>::LEN] => $ty, |array| Self::from_array(array));
        vector!(@from $ty => [$scalar; <$ty>::LEN], |vector| vector.to_array());
        vector!(@from ($(vector!(@same $scalar $field)),*) => $ty, |($($field),*)| Self::new($($field),*));
        vector!(@from $ty => ($(vector!(@same $scalar $field)),*), |vector| ($(vector.$field),*));
        vector!(@fold $ty, __Sum sum, ZERO __plus);
        vector!(@fold $ty, __Product product, ONE __times);
    };
    (@same $scalar:ident $field:ident) => { $scalar };
    (@from $from:ty => $to:ty, |$value:pat_param| $result:expr) => {
        #[standard]
        impl From<$from> for $to {
            fn from($value: $from) -> Self { $result }
        }
    };
    (@fold $ty:ident, $name:ident $method:ident, $start:ident $step:ident) => {
        #[standard]
        impl $name for $ty {
            fn $method<I: Iterator<Item = Self>>(items: I) -> Self { items.fold(Self::$start, |all, it| all.$step(it)) }
        }

        #[standard]
        impl<'a> $name<&'a Self> for $ty {
            fn $method<I: Iterator<Item = &'a Self>>(items: I) -> Self { items.fold(Self::$start, |all, it| all.$step(*it)) }
        }
    };
}

/// Conversions that cast each `$part`.
macro_rules! by_casts {
    (bool: $($from:ident => $to:ident),*) => {
        $(vector!(@from $from => $to, |mask| mask.__map(|part: bool| (part as u8).cast()));)*
    };
    ($part:ident: $($from:ident => $to:ident),*) => {
        $(vector!(@from $from => $to, |vector| vector.__map(|part: $part| part.cast()));)*
    };
}

/// The vectors of two, three and four of each scalar.
macro_rules! families {
    ($($scalar:ident: $two:ident $three:ident $four:ident, $mask:ident, $is_sse:expr, $operators:tt, $kinds:tt;)*) => {$(
        vector!($two: $scalar [x y], BVec2, false, $operators, $kinds);
        vector!($three: $scalar [x y z], BVec3, false, $operators, $kinds);
        vector!($four: $scalar [x y z w], $mask, $is_sse, $operators, $kinds);
        vector!(@from ($two, $scalar) => $three, |(start, z)| start.extend(z));
        vector!(@from ($three, $scalar) => $four, |(start, w)| start.extend(w));
        vector!(@from ($scalar, $three) => $four, |(x, end)| Self::new(x, end.x, end.y, end.z));
        vector!(@from ($two, $scalar, $scalar) => $four, |(start, z, w)| Self::new(start.x, start.y, z, w));
        vector!(@from ($two, $two) => $four, |(start, end)| Self::new(start.x, start.y, end.x, end.y));
        by_casts!(bool: BVec2 => $two, BVec3 => $three, BVec3A => $three, BVec4 => $four, BVec4A => $four);

        impl __Vector2 for $two {
            type Longer = $three;
            type Longest = $four;
        }

        impl __Vector3 for $three {
            type Shorter = $two;
            type Longer = $four;
        }

        impl Swizzled for $two {}
        impl Swizzled for $three {}
        impl Swizzled for $four {}
        impl __Swizzles2 for $two {}
        impl __Swizzles3 for $three {}
        impl __Swizzles4 for $four {}

        impl __Vector4 for $four {
            type Pair = $two;
            type Shorter = $three;
        }
    )*};
}
families! {
    f32: Vec2 Vec3 Vec4, BVec4A, true, [of_vector of_floats of_signed], [__FloatVector __SignedFloats];
    f64: DVec2 DVec3 DVec4, BVec4, false, [of_vector of_floats of_signed], [__FloatVector __SignedFloats];
    i32: IVec2 IVec3 IVec4, BVec4, false, [of_vector of_integers of_signed], [__IntegerVector __SignedIntegers];
    u32: UVec2 UVec3 UVec4, BVec4, false, [of_vector of_integers], [__IntegerVector];
}
vector!(Vec3A: f32 [x y z], BVec3A, true, [of_vector of_floats of_signed], [__FloatVector __SignedFloats]);
vector!(@from Vec3 => Vec3A, |vector| Self::__of(vector.__parts()));
vector!(@from Vec3A => Vec3, |vector| Self::__of(vector.__parts()));
vector!(@from (Vec2, f32) => Vec3A, |(start, z)| Self::new(start.x, start.y, z));
vector!(@from (Vec3A, f32) => Vec4, |(start, w)| start.extend(w));
vector!(@from (f32, Vec3A) => Vec4, |(x, end)| Self::new(x, end.x, end.y, end.z));
by_casts!(bool: BVec3 => Vec3A, BVec3A => Vec3A);
by_casts!(f32: Vec2 => DVec2, Vec3 => DVec3, Vec4 => DVec4);
by_casts!(i32: IVec2 => DVec2, IVec3 => DVec3, IVec4 => DVec4);
by_casts!(u32: UVec2 => DVec2, UVec3 => DVec3, UVec4 => DVec4);

impl __Vector3 for Vec3A {
    type Shorter = Vec2;
    type Longer = Vec4;
}

impl Swizzled for Vec3A {}
impl __Swizzles3 for Vec3A {}

macro_rules! checked {
    ($($from:ident => $to:ident: $($field:ident)*;)*) => {$(
        #[standard]
        impl TryFrom<$from> for $to {
            fn try_from(vector: $from) -> Result<Self, std::num::TryFromIntError> {
                Ok(Self::new($(vector.$field.try_into()?),*))
            }
        }
    )*};
}
checked! {
    IVec2 => UVec2: x y; UVec2 => IVec2: x y; IVec3 => UVec3: x y z; UVec3 => IVec3: x y z;
    IVec4 => UVec4: x y z w; UVec4 => IVec4: x y z w;
}

impl __Plane for Vec2 {}
impl __Plane for DVec2 {}
impl __Plane for IVec2 {}
impl __FloatPlane for Vec2 {}
impl __FloatPlane for DVec2 {}
impl __Space for Vec3 {}
impl __Space for Vec3A {}
impl __Space for DVec3 {}

macro_rules! matrix {
    ($ty:ident: $column:ident [$($field:ident)*], $scalar:ident) => {
        parts!($ty: $column [$($field)*], from_cols, false, [of_matrix], |it| [$(it.$field),*]);

        impl __Matrix for $ty {
            type Flat = [$scalar; Self::LEN * Self::LEN];
            type Nested = [[$scalar; Self::LEN]; Self::LEN];
        }
    };
}

/// The matrices and the quaternion of each float.
macro_rules! transforms {
    ($(
        $scalar:ident: $small:ident $middle:ident $large:ident, $two:ident $three:ident $four:ident,
        $quaternion:ident $rotated:ident $operators:tt;
    )*) => {$(
        matrix!($small: $two [x_axis y_axis], $scalar);
        matrix!($middle: $three [x_axis y_axis z_axis], $scalar);
        matrix!($large: $four [x_axis y_axis z_axis w_axis], $scalar);
        parts!($quaternion: $scalar [x y z w], from_xyzw, <$four>::IS_SSE, $operators, |it| it.to_array());

        impl __Matrix2 for $small {}

        impl __Matrix3 for $middle {
            type Two = $two;
            type Larger = $large;
        }

        impl __Matrix4 for $large {
            type Smaller = $middle;
        }

        impl __Spatial for $middle {
            type Three = $three;
            type Rotation = $quaternion;
        }

        impl __Spatial for $large {
            type Three = $three;
            type Rotation = $quaternion;
        }

        impl __Quaternion for $quaternion {
            type Four = $four;
            type Three = $three;
            type Rotated = $rotated;
        }
    )*};
}
transforms! {
    f32: Mat2 Mat3 Mat4, Vec2 Vec3 Vec4, Quat Vec3A [of_quaternion of_single_quaternion];
    f64: DMat2 DMat3 DMat4, DVec2 DVec3 DVec4, DQuat DVec3 [of_quaternion];
}
