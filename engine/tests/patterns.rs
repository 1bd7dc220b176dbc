//! A query's regular expression that backtracks without end.

#[expect(dead_code, reason = "each test file uses a part")]
mod common;

use common::{collection, engine, run, show};

#[test]
fn reaching_the_limit_is_an_error_and_never_a_silent_miss() {
    let folder = tempfile::tempdir().unwrap();
    let find = |text: &str, condition: &str| {
        let pipeline = format!("[{{$documents: [{{s: '{text}'}}]}}, {{$match: {condition}}}, {{$count: 'n'}}]");
        run(&engine(), &collection(folder.path(), "absent"), &pipeline).map(|found| show(&found))
    };
    let text = "a".repeat(40) + "!";
    for condition in [
        r"{s: /^(a+)+\1$|!/}",
        r"{s: {$not: /^(a+)+\1$/}}",
        r"{$jsonSchema: {properties: {s: {pattern: '^(a+)+\\1$'}}}}",
    ] {
        assert_eq!(find(&text, condition).unwrap_err().code(), 51156, "{condition}");
    }
    assert_eq!(find("aa", r"{s: /^(a+)+\1$/}").unwrap(), "{n: 1}");
    assert_eq!(find(&text, "{s: /^(a+)+b|!/}").unwrap(), "{n: 1}");
}
