#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    flotilla_analyzer_core::fuzzing::solution(&String::from_utf8_lossy(bytes));
});
