//! The values that are tried in every argument.

use crate::tree::Tree;

/// One group for each type. The first of a group stands for the type, and the rest are its boundaries.
const GROUPS: &str = r#"[
    [null], [true, false], [MinKey()], [MaxKey()], [Code('x')], [/a/, /^A.*/i],
    [2, 0, 1, -1, 3, 37, 101, -21, 2147483647, -2147483648],
    [Long(2), Long(-1), Long(2147483648), Long('9007199254740993'), Long('9223372036854775807'), Long('-9223372036854775808')],
    [2.0, 0.0, -0.0, 0.5, 2.5, -1.5, 0.1, 3e9, 9223372036854775808.0, 1e308, 5e-324, NaN, Infinity, -Infinity],
    [
        Decimal128('2'), Decimal128('-0'), Decimal128('0.50'), Decimal128('-2.5'), Decimal128('1E+20'),
        Decimal128('9.999999999999999999999999999999999E+6144'), Decimal128('NaN'), Decimal128('-Infinity'),
    ],
    ['a', '', 'Éa b', '12', '-1.5e3', 'a.b', 'a\u0000b', 'day', 'long', '2021-03-14T02:30:00Z', '507f1f77bcf86cd799439011'],
    [ISODate('2021-03-14T07:30:00.123Z'), Date(-1), Date(253402300800000), Date(Long('9223372036654775807')), Date(Long('-9223372036654775808'))],
    [Timestamp(1600000000, 7), Timestamp(4294967295, 4294967295)],
    [ObjectId('507f1f77bcf86cd799439011'), ObjectId('ffffffffffffffffffffffff')],
    [BinData(0, 'AQIDBA=='), BinData(0, ''), BinData(128, 'YQ=='), UUID('01234567-89ab-4def-8123-456789abcdef')],
    [{a: 1}, {}, {a: null, b: {c: [1]}}, {k: 'a', v: 1}],
    [[2, 1], [], [null], [1, 1.0, 'a', null, [2]], [[1, 2], []], [['a', 1]], [{k: 'a', v: 1}, {a: [1]}], [0.5, Long(2), Decimal128('3')]],
]"#;

pub struct Probe {
    pub value: Tree,
    pub is_boundary: bool,
}

/// Missing comes first, and each type's boundaries follow the value that stands for it.
pub fn probes() -> Vec<Probe> {
    let mut probes = vec![Probe { value: Tree::MISSING, is_boundary: false }];
    for group in Tree::written(GROUPS).children() {
        let values = group.children().into_iter().enumerate();
        probes.extend(values.map(|(index, value)| Probe { value: value.clone(), is_boundary: index > 0 }));
    }
    probes
}
