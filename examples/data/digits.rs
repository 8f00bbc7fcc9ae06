//! The handwritten digits that several examples use. `README.md` beside this file credits them.

pub const PIXELS: usize = 64;

/// The pixels of all images, from 0 to 16 and row by row, and their labels.
pub fn load() -> (Vec<f32>, Vec<i32>) {
    let (mut pixels, mut labels) = (Vec::new(), Vec::new());
    for line in include_str!("digits.csv").lines() {
        let mut fields = line.split(',').map(|field| field.parse::<u8>().expect("a small number"));
        pixels.extend(fields.by_ref().take(PIXELS).map(f32::from));
        labels.extend(fields.map(i32::from));
    }
    (pixels, labels)
}
