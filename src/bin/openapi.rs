//! Prints the OpenAPI document, for `scripts/generate`.

fn main() {
    println!("{}", stayline::protocol::openapi::generate());
}
