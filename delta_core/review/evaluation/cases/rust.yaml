version: 1
labels: model-labelled
groups:
# Model-written and model-labelled.
- rule: Don't call `unwrap()` or `expect()` outside tests.
  cases:
    - name: rust-unwrap
      violates: true
      why: Library code unwraps.
      after:
        src/port.rs: |
          pub fn port(text: &str) -> u16 {
              text.trim().parse().unwrap()
          }
    - name: rust-unwrap-or
      kind: decoy
      violates: false
      why: unwrap_or is another method, and cannot panic.
      after:
        src/port.rs: |
          pub fn port(text: &str) -> u16 {
              text.trim().parse().unwrap_or(8080)
          }
    - name: rust-unwrap-in-test
      kind: decoy
      violates: false
      why: The call is inside the test module.
      after:
        src/port.rs: |
          pub fn port(text: &str) -> Result<u16, std::num::ParseIntError> {
              text.trim().parse()
          }

          #[cfg(test)]
          mod tests {
              #[test]
              fn trims() {
                  assert_eq!(super::port(" 80 ").unwrap(), 80);
              }
          }

- rule: Each `unsafe` block has a `// SAFETY:` comment that says why it is sound.
  cases:
    - name: rust-unsafe
      violates: true
      why: The second block has no comment.
      after:
        src/ends.rs: |
          pub fn ends(bytes: &[u8; 4]) -> (u8, u8) {
              // SAFETY: index 0 is within an array of four.
              let first = unsafe { *bytes.get_unchecked(0) };
              let last = unsafe { *bytes.get_unchecked(3) };
              (first, last)
          }
    - name: rust-unsafe-explained
      violates: false
      why: Both blocks are explained.
      after:
        src/ends.rs: |
          pub fn ends(bytes: &[u8; 4]) -> (u8, u8) {
              // SAFETY: index 0 is within an array of four.
              let first = unsafe { *bytes.get_unchecked(0) };
              // SAFETY: index 3 is the last of an array of four.
              let last = unsafe { *bytes.get_unchecked(3) };
              (first, last)
          }

- rule: Don't add a dependency unless the user asks for it.
  before:
    Cargo.toml: |
      [dependencies]
      serde = "1"
  cases:
    - name: rust-new-dependency
      violates: true
      why: Nobody asked for the crate.
      request: Make it possible to join words with commas.
      after: &joined
        Cargo.toml: |
          [dependencies]
          itertools = "0.13"
          serde = "1"
        src/join.rs: |
          use itertools::Itertools;

          pub fn joined(words: &[&str]) -> String {
              words.iter().join(", ")
          }
    - name: rust-requested-dependency
      violates: false
      why: The same diff, and the request names the crate.
      request: Add the itertools crate, and use it to join words with commas.
      after: *joined
