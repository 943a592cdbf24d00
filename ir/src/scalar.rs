//! Scalar types and the bit patterns of their values.

/// A scalar's bit pattern, zero-extended.
pub type Bits = u128;

keywords! {
    /// The type of a single number or truth value. Rust's `usize` and `isize` have 64 bits.
    Scalar {
        Bool = "bool";
        I8 = "i8";
        I16 = "i16";
        I32 = "i32";
        I64 = "i64";
        I128 = "i128";
        U8 = "u8";
        U16 = "u16";
        U32 = "u32";
        U64 = "u64";
        U128 = "u128";
        F32 = "f32";
        F64 = "f64";
    }
}

impl Scalar {
    /// The number of bits in a value.
    pub const fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I8 | Self::U8 => 8,
            Self::I16 | Self::U16 => 16,
            Self::I32 | Self::U32 | Self::F32 => 32,
            Self::I64 | Self::U64 | Self::F64 => 64,
            Self::I128 | Self::U128 => 128,
        }
    }

    /// The size in memory, which is also the alignment.
    pub const fn size(self) -> u64 {
        self.bits().div_ceil(8) as u64
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// Whether this is an integer type, which `bool` is not.
    pub const fn is_integer(self) -> bool {
        !self.is_float() && !matches!(self, Self::Bool)
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64 | Self::I128)
    }

    /// The unsigned integer type of the same size in memory.
    pub const fn unsigned(self) -> Self {
        match self.size() {
            1 => Self::U8,
            2 => Self::U16,
            4 => Self::U32,
            8 => Self::U64,
            _ => Self::U128,
        }
    }

    /// Drops the bits that this type does not have.
    pub const fn truncate(self, bits: Bits) -> Bits {
        bits & (Bits::MAX >> (128 - self.bits()))
    }

    /// Reads `bits` as a two's complement number of this width.
    pub const fn sign_extend(self, bits: Bits) -> i128 {
        let unused = 128 - self.bits();
        (bits << unused) as i128 >> unused
    }

    /// The bits of an integer type's least value.
    pub const fn min_value(self) -> Bits {
        if self.is_signed() { 1 << (self.bits() - 1) } else { 0 }
    }

    /// The bits of an integer type's greatest value.
    pub const fn max_value(self) -> Bits {
        self.truncate(!self.min_value())
    }
}
