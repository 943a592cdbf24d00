//! glam's types give the host's bits.

#![allow(clippy::op_ref)]

use trilby::{
    glam::{self, *},
    prelude::*,
};

use crate::{
    harness::{assert_error, everywhere},
    standard::{Digest, as_on_host},
};

macro_rules! digests {
    ($($method:ident: $($ty:ty)*;)*) => {$($(
        #[device]
        impl Digest for $ty {
            fn digest(self) -> u64 {
                self.$method().digest()
            }
        }
    )*)*};
}
digests! {
    to_array: Vec2 Vec3 Vec3A Vec4 DVec2 DVec3 DVec4 IVec2 IVec3 IVec4 UVec2 UVec3 UVec4 Quat DQuat;
    to_cols_array: Mat2 Mat3 Mat4 DMat2 DMat3 DMat4;
    bitmask: BVec2 BVec3 BVec3A BVec4 BVec4A;
}

const FLOATS: [f64; 7] = [0.0, -0.3, 0.7, 2.5, -1234.567, f64::INFINITY, f64::NAN];

/// Numbers of unlike sizes, so that the order of a sum shows.
#[device]
fn spread<T: Float, const N: usize>(a: f64, b: f64) -> [T; N] {
    std::array::from_fn(|n| {
        (if n % 3 == 0 { a * (n + 1) as f64 } else { b / (n * n) as f64 - (n / 2) as f64 * 0.37 })
            .cast()
    })
}

macro_rules! vectors {
    ($($test:ident: $ty:ident $scalar:ident, |$u:ident, $v:ident| $($more:expr,)*;)*) => {as_on_host! {$(
        fn $test(a, b: f64 = FLOATS) {
            let ($u, $v, s) = ($ty::from_array(spread(a, b)), $ty::from(spread::<$scalar, { $ty::AXES.len() }>(b, a * 1.1)), b as $scalar);
            =>
            [$u + $v, $u - s, s * $v, &$u * &$v, s / $u, $u % $v, -$u, $ty::default(), [$u, $v].iter().sum()],
            { let mut w = $u; w += $v; w *= s; w.x -= 1.0; w[(a > b) as usize] /= 3.0; (w, w[1], w == $v) },
            [$u.min($v), $u.max($v), $u.clamp(-$ty::ONE, $ty::X), $u.abs(), $u.signum(), $u.floor(), $u.ceil(), $u.round(), $u.trunc()],
            [$u.fract(), $u.fract_gl(), $u.recip(), $u.sqrt(), $u.saturate(), $u.mul_add($v, $u), $u.rem_euclid($v), $u.with_y(s)],
            [$u.dot($v), $u.length(), $u.distance($v), $u.element_sum(), $u.element_product(), $u.min_element(), $u.max_element()],
            [$u.normalize(), $u.normalize_or_zero(), $u.clamp_length(1.0, 2.0), $u.clamp_length_min(3.0), $u.lerp($v, 0.3), $u.midpoint($v)],
            [$u.project_onto($v), $u.reject_from($v), $u.reject_from_normalized($v), $u.reflect($v), $u.refract($v, 0.9), $u.map(|it| it + s)],
            ([$u.cmplt($v), $u.cmpge($v) | !$u.cmpne($v)], $ty::select($u.cmpgt($v), $u, $v), ($u.cmpeq($v).any(), $u.cmple($v).all())),
            ([$u.is_finite(), $u.is_nan(), $u.normalize().is_normalized(), $u.abs_diff_eq($v, 1.0)], $u.min_position(), $u.max_position()),
            $($more,)*
        }
    )*}};
}
vectors! {
    vec2: Vec2 f32, |u, v| (u.perp(), u.perp_dot(v), u.rotate(v)), (u.extend(v.y), u.as_dvec2(), Vec2::from_angle(0.0)),;
    vec3: Vec3 f32, |u, v| (u.cross(v), u.truncate(), u.extend(1.0)), (u.as_ivec3(), glam::vec3(v.z, v.y, 1.0), <(f32, f32, f32)>::from(u)),;
    vec3a: Vec3A f32, |u, v| (u.cross(v), Vec3::from(u), u.as_uvec3()), (u.zxy(), u.zx(), v.xy().yx()),;
    vec4: Vec4 f32, |u, v| (u.truncate(), Vec4::from((v.truncate(), u.w)), u.with_w(2.0)), (u.wzyx(), u.yzw(), v.zw()),;
    dvec4: DVec4 f64, |u, v| (u.as_vec4(), u.truncate().cross(v.truncate()), DVec2 { x: u.w, y: v.z }),;
}

macro_rules! transforms {
    ($($test:ident: $small:ident $middle:ident $large:ident $quaternion:ident $four:ident;)*) => {as_on_host! {$(
        fn $test(a, b: f64 = [0.0, -0.3, 0.7, -1234.567, f64::NAN]) {
            let (l, m, n) = ($small::from_cols_array(&spread(a, b)), $middle::from_cols_array(&spread(a, b)), $large::from_cols_array(&spread(a, b)));
            let (p, q, v) = ($quaternion::from_array(spread(a, b)), $quaternion::from_array(spread(b, a)), $four::from_array(spread(b, a)));
            let (u, s) = (v.truncate(), v.y);
            =>
            ([l * l, l.inverse(), l.transpose() + l, $small::from_angle(0.0)], l * u.truncate(), l.determinant()),
            ([m * m, m.inverse(), s * -m, $middle::from_quat(p), $middle::from_rotation_y(0.0)], m.mul_vec3(u), m.determinant()),
            ([n * n.transpose(), n.inverse(), n / s - n, $large::default()], n * v, n.determinant()),
            [$large::from_rotation_translation(p, u), $large::from_scale(u), $large::from_translation(u), $large::from_rotation_x(0.0)],
            $large::from_scale_rotation_translation(u, p, v.zyx()),
            [n.transform_point3(u), n.transform_vector3(u), n.project_point3(u), p * u, m.row((a > b) as usize), m.z_axis],
            { let mut o = n; *o.col_mut(1) = v; o *= n; (o, o == n, o.is_finite()) },
            ([p * q, p.normalize(), p.conjugate(), -p + q * s, p.lerp(q, 0.3), $quaternion::from_axis_angle(u, 0.0)], p.dot(q), p.xyz()),
        }
    )*}};
}
transforms! {
    single_transforms: Mat2 Mat3 Mat4 Quat Vec4;
    double_transforms: DMat2 DMat3 DMat4 DQuat DVec4;
}

as_on_host! {
    fn swizzles(a, b: i32 = [1, -7]) {
        let whole = IVec4::new(a, b + 20, a * b + 300, 4000);
        let (u, v, w) = (whole.as_dvec4().wy(), Vec3A::from(whole.as_vec4().zwx()), whole.as_vec4());
        =>
        ([u.xx(), u.xy()], [u.yxy(), u.xxx()], [u.xyxy(), u.yyyx()]),
        ([v.zz(), v.yx()], [v.xyz(), v.xyy(), v.zzx()], [v.xyzx(), v.zzyy()]),
        ([w.wz(), w.xx()], [w.wzy(), w.wxw()], [w.xyzw(), w.ywxz(), w.wwww()]),
        (v.with_zx(Vec2::new(a as f32, 9.0)), w.with_wxy(w.zzx()), whole.with_yw(whole.wx())),
        (whole.zxw().yzzx(), whole.abs().as_uvec4().wy().yxx(), (v.yzx() * v.zzy()).element_sum()),
    }

    fn integer_vectors(a, b: i32 = [1, -7, 100]) {
        let (u, v) = (IVec3::new(a, b, a * b), IVec3::splat(b));
        let w = u.abs().as_uvec3().extend(5);
        =>
        [u + v, u / v, u % b, 3 - u, u & v, u << 2, !u, u.rem_euclid(v), u.signum(), u.cross(v), u.min(v)],
        (u.dot(v), u.distance_squared(v), u.max_element()),
        (ivec2(a, b), glam::UVec2::try_from(ivec2(a, b)).ok(), [u.wrapping_mul(v), u.saturating_add(v)]),
        (w >> 1u32, (w * w).truncate().truncate(), w.as_vec4()),
    }
}

#[test]
fn buffers_and_arguments_hold_them() {
    #[kernel]
    fn transform(kc: &KernelContext, matrix: Mat4, turn: Quat, from: &[Vec3], to: &mut [Vec3A]) {
        let i = kc.global_id().x;
        to[i] = turn * Vec3A::from(matrix.transform_point3(from[i]));
    }
    let (matrix, turn) =
        (Mat4::from_rotation_x(0.3) * Mat4::from_translation(Vec3::Y), Quat::from_rotation_z(2.0));
    let points = Vec::from_iter((0..40).map(|n| Vec3::from_array(spread(n.into(), 0.3))));
    everywhere(|a| {
        let mut out = a.zeros(points.len())?;
        a.dispatch_kernel(
            NDRange::new(points.len()),
            transform::with(matrix, turn, &a.buffer(&points)?, &mut out),
        )?;
        assert_eq!(
            out.to_vec()?,
            Vec::from_iter(
                points.iter().map(|&it| turn * Vec3A::from(matrix.transform_point3(it)))
            )
        );
        Ok(())
    });
}

/// Their sines may differ from the host's in the last bit.
#[test]
fn rotations_turn_the_hosts_way() {
    #[device]
    fn turned(angle: f32) -> [Vec3; 8] {
        let point = Vec3::new(1.0, 2.0, 3.0);
        [
            Mat3::from_rotation_x(angle) * point,
            Mat3::from_rotation_y(angle) * point,
            Mat4::from_rotation_z(angle).transform_point3(point),
            Quat::from_rotation_x(angle) * point,
            Quat::from_rotation_y(angle) * point,
            Quat::from_rotation_z(angle) * point,
            Quat::from_axis_angle(point.normalize(), angle) * Vec3::X,
            (Mat2::from_angle(angle) * Vec2::from_angle(angle))
                .extend(Vec2::new(angle, 1.0).to_angle()),
        ]
    }
    #[kernel]
    fn run(angle: f32, out: &mut [Vec3; 8]) {
        *out = turned(angle);
    }
    everywhere(|a| {
        let mut out = a.zeros(1)?;
        a.dispatch_kernel(NDRange::new(1), run::with(0.8, &mut out))?;
        out.get(0)?
            .into_iter()
            .zip(turned(0.8))
            .for_each(|(found, host)| assert!(found.abs_diff_eq(host, 1e-5), "{found} {host}"));
        Ok(())
    });
}

macro_rules! more_transforms {
    ($($test:ident $close:ident: $scalar:ident $small:ident $middle:ident $large:ident $quaternion:ident $three:ident;)*) => {$(
        as_on_host! {
            fn $test(a, b: f64 = [0.0, -0.3, 0.7, -1234.567, f64::NAN]) {
                let (l, m, n) = ($small::from_cols_array(&spread(a, b)), $middle::from_cols_array(&spread(a, b)), $large::from_cols_array(&spread(b, a)));
                let (u, v) = ($three::from_array(spread(a, b)), $three::from_array(spread(b, a)));
                =>
                (l.mul_mat2(&l.transpose()), m.mul_mat3(&m.transpose()), n.mul_mat4(&n.transpose())),
                ($middle::from_mat4(n), $large::from_mat3(m), (n.diagonal(), m.abs_diff_eq(m.transpose(), 1.0))),
                [$middle::from_scale(u.truncate()), $middle::from_translation(u.truncate()), $middle::from_angle(0.0)],
                (m.transform_point2(v.truncate()), m.transform_vector2(v.truncate())),
                [u.move_towards(v, 0.5), u.step(v), u.smoothstep(-v, v), u.any_orthonormal_vector()],
                $quaternion::from_rotation_arc(u.normalize(), (v + $three::Y).normalize()),
            }
        }

        #[test]
        fn $close() {
            #[device]
            fn turned(angle: $scalar) -> [$three; 12] {
                let (point, axis) = ($three::new(1.0, 2.0, 3.0), $three::new(0.48, -0.6, 0.64));
                let (p, q) = ($quaternion::from_rotation_x(0.4), $quaternion::from_scaled_axis(axis * angle));
                [
                    p.slerp(q, 0.3) * point,
                    p.slerp(-q, 1.5) * point,
                    q.slerp(q, 0.3) * point,
                    q.to_scaled_axis(),
                    q.to_axis_angle().0,
                    $middle::from_axis_angle(axis, angle) * point,
                    $large::from_axis_angle(axis, angle).transform_point3(point),
                    $middle::from_angle(angle) * point,
                    $quaternion::from_rotation_arc($three::Z, -$three::Z) * point,
                    $quaternion::from_rotation_arc($three::Y, $three::Y) * point,
                    $three::new(p.angle_between(q), point.angle_between(axis), 0.0),
                    $three::splat(p.abs_diff_eq(q, 0.5) as u8 as $scalar),
                ]
            }
            #[kernel]
            fn run(angle: $scalar, out: &mut [$three; 12]) {
                *out = turned(angle);
            }
            everywhere(|a| {
                for angle in [0.0, 0.8, -2.5, 4.0] {
                    let mut out = a.zeros(1)?;
                    a.dispatch_kernel(NDRange::new(1), run::with(angle, &mut out))?;
                    for (found, host) in out.get(0)?.into_iter().zip(turned(angle)) {
                        assert!(found.abs_diff_eq(host, 1e-5), "{found} {host}");
                    }
                }
                Ok(())
            });
        }
    )*};
}
more_transforms! {
    more_single_transforms single_arcs_are_close: f32 Mat2 Mat3 Mat4 Quat Vec3;
    more_double_transforms double_arcs_are_close: f64 DMat2 DMat3 DMat4 DQuat DVec3;
}

mod beside_a_blanket_impl {
    use super::*;

    #[device]
    trait Polyfill: Copy {
        fn rotate_towards(self, _: Self, _: f32) -> Self {
            self
        }
    }

    #[device]
    impl<T: Copy> Polyfill for T {}

    /// `Vec2` has a `rotate_towards` that device code lacks. `Vec4` has none.
    #[test]
    fn a_missing_method_is_not_replaced() {
        #[kernel]
        fn hidden(out: &mut f32) {
            *out = Vec2::X.rotate_towards(Vec2::Y, 1.0).x;
        }
        #[kernel]
        fn seen(out: &mut f32) {
            *out = Vec4::splat(7.0).rotate_towards(Vec4::Y, 1.0).x;
        }
        assert_error(hidden::model(), &["glam.rs:", "inherent method of `Vec2`"]);
        everywhere(|a| {
            let mut out = a.zeros(1)?;
            a.dispatch_kernel(NDRange::new(1), seen::with(&mut out))?;
            assert_eq!(out.get(0)?, 7.0);
            Ok(())
        });
    }
}

as_on_host! {
    fn vectors_convert_among_themselves(a, b: f64 = FLOATS) {
        let (u, v) = (Vec4::from_array(spread(a, b)), Vec4::from_array(spread(b, a)));
        let (mask, wide) = (u.xyz().cmplt(v.xyz()), Vec3A::from(u.xyz()));
        =>
        (IVec3::from(mask), Vec3A::from(mask), Vec3::from(wide.cmpgt(Vec3A::ZERO))),
        (UVec4::from(u.cmple(v)), DVec2::from(u.xy().cmpne(v.xy())), Vec4::from(BVec4::from([a < b, true, false, a == b]))),
        <[bool; 3]>::from(mask),
        (DVec4::from(u), DVec3::from(u.xyz().as_ivec3()), DVec2::from(v.xy().as_uvec2())),
        [Vec4::from((u.xy(), v.xy())), Vec4::from((v.w, u.xyz())), (u.xy(), 1.0f32, v.x).into(), Vec4::from((wide, v.x)), Vec4::from((v.x, wide))],
        Vec3A::from((u.xy(), v.z)),
    }
}

macro_rules! everyday {
    ($($test:ident: $two:ident $three:ident $four:ident $small:ident $middle:ident $large:ident $quaternion:ident;)*) => {as_on_host! {$(
        fn $test(a, b: f64 = [0.0, -0.3, 0.7, f64::NAN]) {
            let (l, m, n) = ($small::from_cols_array(&spread(a, b)), $middle::from_cols_array(&spread(a, b)), $large::from_cols_array(&spread(a, b)));
            let (t, u, v) = ($two::from_array(spread(b, a)), $three::from_array(spread(b, a)), $four::from_array(spread(b, a)));
            =>
            ([v.is_negative_mask(), v.is_finite_mask(), v.is_nan_mask()], v.dot_into_vec(n.x_axis), (v.normalize_and_length(), u.normalize_and_length())),
            ([u.rotate_x(0.0), u.rotate_y(0.0), u.rotate_z(0.0), u.any_orthogonal_vector(), $three::from_homogeneous(v)], u.any_orthonormal_pair(), u.to_homogeneous()),
            ((l.try_inverse(), m.inverse_or_zero(), n.try_inverse()), (l.transpose_mul_vec2(t), m.transpose_mul_vec3(u), n.transpose_mul_vec4(v)), t.rotate_angle(0.0)),
            ($small::from_scale_angle(t, 0.0), $middle::from_scale_angle_translation(t, 0.0, -t), $large::from_mat3_translation(m, u)),
            (l.div_scalar(t.y).add_mat2(&$small::from_rows(t, -t)), m.mul_diagonal_scale(u).sub_mat3(&m), n.div_scalar(t.x).abs()),
            { let mut parts = [t.x; 5]; $quaternion::from_slice(&v.to_array()).write_to_slice(&mut parts); parts },
            ($quaternion::from_rotation_arc_colinear($three::X, u.normalize()), $quaternion::from_xyzw(0.0, 0.0, 0.0, 1.0 - t.x * 1e-5).is_near_identity()),
        }
    )*}};
}
everyday! {
    more_single_methods: Vec2 Vec3 Vec4 Mat2 Mat3 Mat4 Quat;
    more_double_methods: DVec2 DVec3 DVec4 DMat2 DMat3 DMat4 DQuat;
}

as_on_host! {
    fn more_integer_methods(a, b: i32 = [0, -7, 100, i32::MIN, i32::MAX]) {
        let (u, v) = (IVec2::new(a, b), IVec2::new(b, 3));
        let (p, q) = (u.as_uvec2().extend(1), v.as_uvec2().extend(9));
        =>
        (u.perp(), u.perp_dot(v), u.rotate(v)),
        ([u.checked_add(v), u.checked_sub(v), u.checked_mul(v)], (u.saturating_mul(v), p.saturating_mul(q)), p.as_vec3a()),
        [u.manhattan_distance(v), u.chebyshev_distance(v), p.manhattan_distance(q), u.is_negative_bitmask()],
    }
}
