//! Target frameworks such as `net8.0`, and the `#if` symbols that the SDK derives from them.

use std::fmt;

/// Missing parts are zero, so `8` equals `8.0`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version([u16; 4]);

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let release = text.trim().trim_start_matches(['v', 'V']).split(['-', '+']).next()?;
        let mut parts = [0; 4];
        for (index, part) in release.split('.').enumerate() {
            *parts.get_mut(index)? = part.parse().ok()?;
        }
        Some(Self(parts))
    }

    const fn new(major: u16, minor: u16) -> Self {
        Self([major, minor, 0, 0])
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            [major, minor, 0, _] => write!(f, "{major}.{minor}"),
            [major, minor, patch, _] => write!(f, "{major}.{minor}.{patch}"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Family {
    /// .NET Core, and .NET from 5 on.
    Core,
    Standard,
    Framework,
}

pub struct Framework {
    family: Family,
    pub version: Version,
}

const NET_5: Version = Version::new(5, 0);

impl Framework {
    pub fn parse(moniker: &str) -> Option<Self> {
        let name = moniker.trim().split('-').next()?.to_ascii_lowercase();
        let (prefix, number) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let version = if number.contains('.') {
            Version::parse(number)?
        } else {
            // `net472` is 4.7.2.
            Version::parse(&number.chars().map(String::from).collect::<Vec<_>>().join("."))?
        };
        let family = match prefix {
            "netcoreapp" => Family::Core,
            "netstandard" => Family::Standard,
            "net" if version >= NET_5 => Family::Core,
            "net" => Family::Framework,
            _ => return None,
        };
        Some(Self { family, version })
    }

    /// The `windows` of `net8.0-windows10.0`.
    pub fn platform(moniker: &str) -> &str {
        let platform = moniker.split_once('-').map_or("", |(_, platform)| platform);
        platform.trim_end_matches(|c: char| !c.is_ascii_alphabetic())
    }

    pub fn identifier(&self) -> &'static str {
        match self.family {
            Family::Core => ".NETCoreApp",
            Family::Standard => ".NETStandard",
            Family::Framework => ".NETFramework",
        }
    }

    /// Whether a project for this framework can refer to a library for the other.
    pub fn can_use(&self, library: &Self) -> bool {
        let newest = match (self.family, library.family) {
            (own, other) if own == other => self.version,
            (Family::Core, Family::Standard) if self.version >= Version::new(3, 0) => {
                Version::new(2, 1)
            }
            (_, Family::Standard) => Version::new(2, 0),
            _ => return false,
        };
        library.version <= newest
    }

    pub fn symbols(&self) -> Vec<String> {
        let mut symbols =
            vec![self.identifier()[1..].to_ascii_uppercase(), self.symbol(self.version)];
        if self.family == Family::Core && self.version >= NET_5 {
            symbols.push("NET".to_owned());
        }
        let reached = self.releases().filter(|&release| release <= self.version);
        symbols.extend(reached.map(|release| self.symbol(release) + "_OR_GREATER"));
        symbols
    }

    fn symbol(&self, version: Version) -> String {
        let (prefix, separator) = match self.family {
            Family::Core if version >= NET_5 => ("NET", "_"),
            Family::Core => ("NETCOREAPP", "_"),
            Family::Standard => ("NETSTANDARD", "_"),
            Family::Framework => ("NET", ""),
        };
        format!("{prefix}{}", version.to_string().replace('.', separator))
    }

    fn releases(&self) -> impl Iterator<Item = Version> {
        let before_net_5 = match self.family {
            Family::Core => "1.0 1.1 2.0 2.1 2.2 3.0 3.1",
            Family::Standard => "1.0 1.1 1.2 1.3 1.4 1.5 1.6 2.0 2.1",
            Family::Framework => {
                "2.0 3.0 3.5 4.0 4.5 4.5.1 4.5.2 4.6 4.6.1 4.6.2 4.7 4.7.1 4.7.2 4.8 4.8.1"
            }
        };
        let yearly = (5..100).map(|major| Version::new(major, 0));
        before_net_5.split(' ').filter_map(Version::parse).chain(yearly)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn symbols(moniker: &str) -> String {
        Framework::parse(moniker).unwrap().symbols().join(" ")
    }

    #[test]
    fn symbols_name_the_family_the_version_and_all_earlier_versions() {
        assert_eq!(
            symbols("net35"),
            "NETFRAMEWORK NET35 NET20_OR_GREATER NET30_OR_GREATER NET35_OR_GREATER"
        );
        assert_eq!(
            symbols("netstandard1.0"),
            "NETSTANDARD NETSTANDARD1_0 NETSTANDARD1_0_OR_GREATER"
        );
        let modern = symbols("net6.0-windows");
        assert!(modern.starts_with("NETCOREAPP NET6_0 NET NETCOREAPP1_0_OR_GREATER"));
        assert!(modern.ends_with("NETCOREAPP3_1_OR_GREATER NET5_0_OR_GREATER NET6_0_OR_GREATER"));
    }

    #[test]
    fn newer_frameworks_use_older_libraries() {
        let can_use = |project, library| {
            Framework::parse(project).unwrap().can_use(&Framework::parse(library).unwrap())
        };
        assert!(can_use("net10.0", "net8.0"));
        assert!(can_use("net8.0", "netstandard2.1"));
        assert!(!can_use("net472", "netstandard2.1"));
        assert!(!can_use("netstandard2.0", "net6.0"));
    }
}
