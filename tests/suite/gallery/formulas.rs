//! The expression language: what its formulas mean, and its errors.

use trilby::prelude::*;

use super::{examples::formula, passes};
use crate::harness::everywhere;

#[test]
fn formulas_have_their_values() {
    everywhere(passes("--steps 3", formula::run));
    everywhere(|a| {
        let columns: [(&str, &[f32]); 2] = [("x", &[0.0, 3.0]), ("rate_2", &[2.0, -4.0])];
        let values = |text| formula::evaluate(a, text, &columns).unwrap();
        assert_eq!(values("1 - x - -rate_2 * (1 + 1) / 8"), [1.5, -3.0]);
        assert_eq!(
            values("if x <= 0 then exp(x) + sin(x) else sqrt(x*x + rate_2*rate_2)"),
            [1.0, 5.0]
        );
        assert_eq!(values("max(abs(rate_2), if x != 3 then 2.5 else min(x, 1))"), [2.5, 4.0]);
        Ok(())
    });
}

#[test]
fn a_mistake_has_its_column() {
    let a = &Accelerator::new(Backend::Interpreter).unwrap();
    let error = |text: &str| formula::evaluate(a, text, &[("x", &[0.0])]).unwrap_err().to_string();
    assert_eq!(error("x + "), "column 5: expected a number, a name or `(`, and the formula ends");
    assert_eq!(error("(x 2)"), "column 4: expected `)`, found `2`");
    assert_eq!(error("x § 2"), "column 3: expected an operator, found `§`");
    assert_eq!(error("if x then 1 else 2"), "column 6: expected a comparison, found `then`");
    assert_eq!(error("2 * z"), "column 5: there is no variable `z`, only x");
    assert_eq!(error("1 + min(x)"), "column 5: `min` takes two arguments, not 1");
    assert!(error(&"(".repeat(100_000)).contains("too long"));
}
