//! Tells the attributes that could give a type methods, or change it, from those that are known not to.

use crate::tokens::Token::{self, Group, Mark, Word};

/// rustc's, its tools', Trilby's, and those that belong to the derives below.
const ATTRIBUTES: &str = "allow expect warn deny forbid cfg doc repr must_use non_exhaustive deprecated path \
    macro_use macro_export automatically_derived default inline cold track_caller test rustfmt clippy diagnostic \
    trilby device kernel compute shared unroll standard library builtin bytemuck serde";

/// Those that only implement a trait: the standard library's, Trilby's, bytemuck's and serde's.
const DERIVES: &str = "Clone Copy Debug Default Eq Hash Ord PartialEq PartialOrd DeviceType Buffers \
    Pod Zeroable NoUninit AnyBitPattern Serialize Deserialize";

/// Whether the attribute that has these tokens in its brackets may be another crate's macro.
pub fn is_foreign(attribute: &[Token<'_>]) -> bool {
    let has = |list: &str, name| list.split(' ').any(|known| known == name);
    match attribute {
        [Word("derive"), Group(_, paths)] => paths.split(is_comma).any(|path| match path {
            // The call of the macro that this is in supplies it, without saying that it is a derive.
            [.., Mark('$'), Word(_)] => true,
            [.., Word(name)] => !has(DERIVES, *name),
            other => !other.is_empty(),
        }),
        [Word("cfg_attr"), Group(_, list)] => list.split(is_comma).skip(1).any(is_foreign),
        [Word(name), ..] | [Mark(':'), Mark(':'), Word(name), ..] => !has(ATTRIBUTES, *name),
        // A macro passes on one that its call shows.
        _ => false,
    }
}

/// Whether it may be a macro that changes its item, which a derive cannot.
pub fn may_rewrite(attribute: &[Token<'_>]) -> bool {
    match attribute {
        [Word("derive"), ..] => false,
        [Word("cfg_attr"), Group(_, list)] => list.split(is_comma).skip(1).any(may_rewrite),
        _ => is_foreign(attribute),
    }
}

fn is_comma(token: &Token<'_>) -> bool {
    matches!(token, Mark(','))
}
