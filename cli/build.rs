//! Links the command at a fixed address on Linux.
//!
//! Relocating DataFusion's 360,000 pointers would otherwise add about 6 ms to every run, which is much of a short query.
//! The stack, the heap and the system's libraries still lie at random addresses.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if std::env::var("TARGET").is_ok_and(|target| target.ends_with("-linux-gnu")) {
        println!("cargo::rustc-link-arg-bins=-no-pie");
    }
}
