pub fn double() -> u32 {
    half::VALUE * 2
}

#[test]
fn doubles() {
    println!("result: {}", double());
    assert_eq!(double(), 42);
}
