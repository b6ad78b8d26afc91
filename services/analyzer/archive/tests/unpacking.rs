//! Every case runs on both formats.

use std::fs;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use flotilla_analyzer_archive::{Error, Limits, Packer, unpack};
use tar::{EntryType, Header};
use tempfile::TempDir;

const LIMITS: Limits = Limits { bytes: 100_000, entries: 10 };

/// A name and a content. A content that starts with `->` makes a link.
type Entries<'a> = &'a [(&'a str, &'a str)];

/// Writes the names raw, for the libraries would refuse or tidy the bad ones.
fn tar_gz(entries: Entries) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for &(name, content) in entries {
        let mut header = Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        let target = content.strip_prefix("->");
        if let Some(target) = target {
            header.set_entry_type(EntryType::Symlink);
            header.set_link_name(target).unwrap();
        }
        let content = if target.is_some() { "" } else { content };
        header.set_size(content.len() as u64);
        header.set_cksum();
        tar.append(&header, content.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

fn zip(entries: Entries) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut zip = rawzip::ZipArchiveWriter::new(&mut bytes);
    for &(name, content) in entries {
        let mode = if content.starts_with("->") { 0o120_777 } else { 0o100_644 };
        let file = zip.new_file(rawzip::path::EntryPath::verbatim(name.as_bytes()));
        let file =
            file.unix_permissions(mode).compression_method(rawzip::CompressionMethod::DEFLATE);
        let (mut entry, config) = file.start().unwrap();
        let mut writer =
            config.wrap(flate2::write::DeflateEncoder::new(&mut entry, Compression::fast()));
        writer.write_all(content.as_bytes()).unwrap();
        let (encoder, descriptor) = writer.finish().unwrap();
        encoder.finish().unwrap();
        entry.finish(descriptor).unwrap();
    }
    zip.finish().unwrap();
    bytes
}

/// Unpacks into `inner` of a new folder, and checks that nothing appears beside it.
fn unpacked(archive: &[u8]) -> Result<(TempDir, Vec<String>), Error> {
    let (outer, mut file) = (TempDir::new().unwrap(), tempfile::tempfile().unwrap());
    fs::create_dir(outer.path().join("inner")).unwrap();
    file.write_all(archive).unwrap();
    let outcome = unpack(file, &outer.path().join("inner"), LIMITS, &|| false);
    assert_eq!(fs::read_dir(&outer).unwrap().count(), 1);
    Ok((outer, outcome?))
}

fn in_both(entries: Entries) -> [Result<(TempDir, Vec<String>), Error>; 2] {
    [tar_gz(entries), zip(entries)].map(|archive| unpacked(&archive))
}

fn read(outer: &TempDir, name: &str) -> String {
    fs::read_to_string(outer.path().join("inner").join(name)).unwrap()
}

#[test]
fn names_may_have_either_slash() {
    for outcome in in_both(&[("./a/é.cs", "1"), (r"a\b\C.cs", "2")]) {
        let (outer, _) = outcome.unwrap();
        assert_eq!([read(&outer, "a/é.cs"), read(&outer, "a/b/C.cs")], ["1", "2"]);
    }
}

#[test]
fn a_name_that_leaves_the_folder_is_refused() {
    let elsewhere = TempDir::new().unwrap();
    let absolute = elsewhere.path().join("x").display().to_string();
    for name in ["../x", "a/../../x", r"..\x", &absolute, r"C:\x", "c:x", r"\x"] {
        for outcome in in_both(&[(name, "1")]) {
            assert!(matches!(outcome, Err(Error::BadName(_))), "{name}");
        }
    }
    assert_eq!(fs::read_dir(&elsewhere).unwrap().count(), 0);
}

#[test]
fn a_link_is_left_out_so_nothing_is_written_through_it() {
    for outcome in in_both(&[("up", "->.."), ("up/x", "1")]) {
        let (outer, left_out) = outcome.unwrap();
        assert_eq!((read(&outer, "up/x"), left_out), ("1".into(), vec!["up".into()]));
    }
}

#[test]
fn sizes_add_up_and_implied_folders_count() {
    let half = "x".repeat(50_001);
    for outcome in in_both(&[("a", &half), ("b", &half)]) {
        assert!(matches!(outcome, Err(Error::TooLarge)));
    }
    assert!(in_both(&[("1/2/3/4/5/6/7/8/9/a", "")]).iter().all(Result::is_ok));
    for outcome in in_both(&[("1/2/3/4/5/6/7/8/9/a", ""), ("b", "")]) {
        assert!(matches!(outcome, Err(Error::TooManyEntries)));
    }
}

#[test]
fn damage_is_the_archives_fault() {
    let entries: Entries = &[("a", "some text")];
    for whole in [tar_gz(entries), zip(entries)] {
        for length in 2..whole.len() {
            assert!(matches!(unpacked(&whole[..length]), Err(Error::Unreadable(_))), "{length}");
        }
    }
    for outcome in in_both(&[("a", ""), ("a/b", "")]) {
        assert!(matches!(outcome, Err(Error::Unreadable(_))));
    }
    assert!(matches!(unpacked(b"<html>"), Err(Error::UnknownFormat)));
    assert!(matches!(unpacked(b""), Err(Error::UnknownFormat)));
}

#[test]
fn long_names_are_packed_but_endless_ones_are_not_read() {
    let packed = |name: &str| {
        let mut packer = Packer::new(Vec::new());
        packer.add_file(name.as_ref(), b"1").unwrap();
        packer.finish().unwrap()
    };
    let long = format!("{0}/{0}", "n".repeat(200));
    assert_eq!(read(&unpacked(&packed(&long)).unwrap().0, &long), "1");
    let endless = unpacked(&packed(&"n".repeat(1 << 20)));
    assert!(matches!(endless, Err(Error::Unreadable(why)) if why.contains("header is too large")));
}
