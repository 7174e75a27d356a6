//! The tools that write, copy, join, pack and delete files.

use eltra_plugin::tool::{Host, Outcome};
use eltra_plugin::{Attributes, attributes};

/// Some files of one folder, and the arguments that say what to do with them.
pub(crate) struct Found<'a> {
    host: &'a dyn Host,
    arguments: &'a Attributes,
    folder: &'a str,
    /// Within the folder.
    pub(crate) names: Vec<String>,
}

impl<'a> Found<'a> {
    pub(crate) fn matching(
        host: &'a dyn Host,
        arguments: &'a Attributes,
        (folder, mask): (&'a str, &str),
    ) -> Outcome<Self> {
        let query = attributes!["folder" => Some(folder), "mask" => Some(mask), "exact-case" => Some(arguments.is_on("CASESENS")), "hidden" => Some(is_whole_folder(arguments))];
        Ok(Self { host, arguments, folder, names: host.call("files.find", query)?.names("names").to_vec() })
    }

    /// By `-FILE` or `-DIR`.
    fn any(host: &'a dyn Host, arguments: &'a Attributes) -> Outcome<Self> {
        let place = match (arguments.text("FILE"), arguments.text("DIR")) {
            (Some(path), None) => match path[..path.find(['*', '?']).unwrap_or(path.len())].rfind('/') {
                Some(slash) => (&path[..slash.max(1)], &path[slash + 1..]),
                None => (".", path),
            },
            (None, Some(folder)) => (folder, if arguments.is_off("RECURSE") { "*" } else { "**/*" }),
            _ => return Err("give either -FILE or -DIR".into()),
        };
        Self::matching(host, arguments, place)
    }

    pub(crate) fn named(host: &'a dyn Host, arguments: &'a Attributes) -> Outcome<Self> {
        Some(Self::any(host, arguments)?).filter(|found| !found.names.is_empty()).ok_or_else(|| none_found(arguments))
    }

    /// `capability` copies or moves. It takes them all at once, so that it can refuse before the first.
    pub(crate) fn copy(&self, capability: &str) -> Outcome {
        let to: Vec<String> = match (self.arguments.text("TOFILE"), self.arguments.text("TODIR"), self.names.len()) {
            (Some(file), None, 1) => vec![file.into()],
            (Some(_), None, count) => return Err(format!("-TOFILE takes one file, and there are {count}: use -TODIR")),
            (None, Some(folder), _) => self.names.iter().map(|name| format!("{folder}/{name}")).collect(),
            _ => return Err("give either -TOFILE or -TODIR".into()),
        };
        self.call(capability, attributes!["to" => Some(to)])
    }

    /// `capability` makes one file of them.
    pub(crate) fn gather(&self, capability: &str) -> Outcome {
        let more = attributes![
            "to" => Some(self.arguments.text("TOFILE").ok_or("-TOFILE is missing")?),
            "header" => self.arguments.count("HEADER"),
            "keep-first-header" => Some(!self.arguments.is_off("KEEP_FIRST_HEADER")),
        ];
        self.call(capability, more)
    }

    pub(crate) fn delete(&self) -> Outcome {
        self.call(
            "files.delete",
            attributes!["prune" => Some(is_whole_folder(self.arguments) && !self.arguments.is_off("RECURSE"))],
        )
    }

    fn call(&self, capability: &str, more: Attributes) -> Outcome {
        let all = more.with("folder", Some(self.folder)).with("names", Some(self.names.clone()));
        self.host.call(capability, all.with("overwrite", Some(self.arguments.is_on("OVERWRITE"))))?;
        Ok(attributes!["rows" => Some(self.names.len() as u64)])
    }
}

fn is_whole_folder(arguments: &Attributes) -> bool {
    arguments.text("DIR").is_some() && arguments.text("PATTERN").is_none()
}

fn none_found(arguments: &Attributes) -> String {
    format!("no file matches `{}`", arguments.text("FILE").or(arguments.text("DIR")).unwrap_or_default())
}

pub(crate) fn delete(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let found =
        if arguments.is_off("NOFILE_ERROR") { Found::any(host, arguments) } else { Found::named(host, arguments) };
    found?.delete()
}

pub(crate) fn write(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let line_end = arguments.text("XROW_SEP").map_or(Ok("\n".into()), from_hex)?;
    let text: String = arguments.text("TEXT").unwrap_or_default().lines().flat_map(|line| [line, &line_end]).collect();
    let request = attributes![
        "path" => arguments.text("FILE"),
        "text" => Some(text),
        "encoding" => arguments.text("CHARSET_ENCODING"),
        "append" => Some(arguments.is_on("APPEND")),
    ];
    host.call("files.write", request)
}

pub(crate) fn make_folder(host: &dyn Host, arguments: &Attributes) -> Outcome {
    host.call("files.make-folder", attributes!["path" => arguments.text("DIR")])
}

pub(crate) fn unzip(host: &dyn Host, arguments: &Attributes) -> Outcome {
    let (path, folder) = (arguments.text("FILE"), arguments.text("TODIR"));
    host.call(
        "files.unzip",
        attributes!["path" => path, "folder" => folder, "overwrite" => Some(arguments.is_on("OVERWRITE"))],
    )
}

/// `0D0A` is a carriage return and a line feed.
pub(crate) fn from_hex(digits: &str) -> Outcome<String> {
    let letter = |start: usize| u8::from_str_radix(digits.get(start..start + 2)?, 16).ok().map(char::from);
    let text: Option<String> = (0..digits.len()).step_by(2).map(letter).collect();
    text.ok_or_else(|| format!("`{digits}` is not pairs of hex digits"))
}
