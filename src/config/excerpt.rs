//! The part of a YAML file that says how calls are relayed, as it was written but for its secrets.

use std::path::Path;

use regex::{Captures, Regex};

use super::error::{ConfigError, Problem};
use super::settings::Settings;
use super::{environment, yaml};

/// The other sections may hold tokens and the URLs of webhooks.
const SECTIONS: [&str; 7] =
    ["listen", "tls", "allow", "max_message", "max_buffered", "upstreams", "log"];
const PASSWORD: &str = r#"(\bpassword["']?\s*:\s*)((?:"(?:[^"\\]|\\.)*"|'(?:[^']|'')*')|(?:\$\{[^}\n]*\}|[^,}\n])+)(.*)"#;

pub struct RelayExcerpt {
    /// Whole lines of YAML, with no comments and with its variables not filled in.
    pub text: String,
    /// A password was written out, and [`Self::PASSWORD_VARIABLE`] now stands in its place.
    pub hides_password: bool,
    /// The names of the sections that it lacks.
    pub left_out: Vec<String>,
}

impl RelayExcerpt {
    pub const PASSWORD_VARIABLE: &str = "REGISTRY_PASSWORD";

    /// `settings` are those that `file` has.
    pub fn read(file: &Path, settings: &Settings) -> Result<Self, ConfigError> {
        Self::of(&yaml::read_file(file)?, settings).map_err(|problem| problem.of(file))
    }

    fn of(whole: &str, settings: &Settings) -> Result<Self, Problem> {
        let mut text = String::new();
        let mut left_out = Vec::new();
        let mut is_kept = false;
        let whole = environment::without_comments(whole)?;
        let lines = whole.lines().map(str::trim_end).filter(|line| !line.is_empty());
        let lines: Vec<_> = lines.filter(|line| !["---", "..."].contains(line)).collect();
        let margin = lines.first().map_or(0, |line| line.len() - line.trim_start().len());
        for line in lines.iter().map(|line| line.get(margin..).unwrap_or(line)) {
            if let Some((section, _)) =
                line.split_once(':').filter(|_| line.starts_with(char::is_alphabetic))
            {
                is_kept = SECTIONS.contains(&section.trim());
                left_out.extend((!is_kept).then(|| section.to_owned()));
            }
            if is_kept {
                text.extend([line, "\n"]);
            }
        }
        let excerpt = Self { text, hides_password: false, left_out }.without_password()?;
        let remedy = "this file cannot be copied into a draft: start each section on a line of its \
                      own, and write the registry's password as ${NAME}";
        excerpt.is_true_to(settings).then_some(excerpt).ok_or(Problem(None, remedy.into()))
    }

    fn without_password(mut self) -> Result<Self, Problem> {
        let password = Regex::new(PASSWORD).map_err(|error| Problem(None, error.to_string()))?;
        let text = password.replace_all(&self.text, |found: &Captures| {
            let value = found[2].trim().trim_matches(['"', '\'']);
            let name = value.strip_prefix("${").and_then(|it| it.strip_suffix('}'));
            if name.is_some_and(environment::is_name) {
                return found[0].to_owned();
            }
            self.hides_password = true;
            format!("{}\"${{{}}}\"{}", &found[1], Self::PASSWORD_VARIABLE, &found[3])
        });
        self.text = text.into_owned();
        Ok(self)
    }

    /// The excerpt is cut out as text, so this checks that it means what the file does, and that its
    /// password comes from a variable.
    fn is_true_to(&self, settings: &Settings) -> bool {
        let password = |settings: &Settings| {
            let registries =
                settings.upstreams.values().filter_map(|it| it.value.registry.as_ref());
            registries.filter_map(|it| Some(it.password.as_ref()?.expose().to_owned())).next()
        };
        let read = |secret: Option<String>| -> Option<Settings> {
            let lookup = |name: &str| match std::env::var(name).ok() {
                _ if name == Self::PASSWORD_VARIABLE && self.hides_password => secret.clone(),
                Some(value) if Some(value.trim()) == password(settings).as_deref() => {
                    secret.clone()
                }
                value => value,
            };
            yaml::deserialize(&environment::expand(&self.text, lookup).ok()?).ok()
        };
        let other = password(settings).map(|it| it + "x");
        let is_same = read(password(settings)).is_some_and(|copy| {
            let upstreams = copy.upstreams.values().map(|it| &it.value);
            upstreams.eq(settings.upstreams.values().map(|it| &it.value))
        });
        is_same && read(other.clone()).is_some_and(|copy| password(&copy) == other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excerpt(text: &str) -> Result<RelayExcerpt, String> {
        let expanded = environment::expand(text, |name| std::env::var(name).ok());
        let settings = expanded.and_then(|it| yaml::deserialize(&it)).map_err(|it| it.1).unwrap();
        RelayExcerpt::of(text, &settings).map_err(|it| it.1)
    }

    fn in_block(password: &str) -> String {
        format!(
            "upstreams:\n  b:\n    registry:  # was hunter2\n      zookeeper: [zk:2181]\n      \
             service: a.S\n      version: '1.10'\n      user: me\n      password: {password}\n\
             admin:\n  token: hunter2-hunter2-hunter2\n"
        )
    }

    #[test]
    fn no_secret_is_copied() {
        let in_flow = "upstreams: {b: {registry: {password: hunter2, user: me, service: a.S}}}";
        let forms = ["hunter2", "'hunter2, ''x'", r#""a\"} hunter2""#, "${NO_SUCH:-hunter2}"];
        for text in forms.map(in_block).into_iter().chain([in_flow.into()]) {
            let copy = excerpt(&text).unwrap();
            assert!(copy.hides_password && !copy.text.contains("hunter2"), "{}", copy.text);
        }
        assert_eq!(excerpt(&in_block("x")).unwrap().left_out, ["admin"]);
    }

    #[test]
    fn a_variable_stays_as_it_was_written() {
        let copy = excerpt(&in_block("${CARGO_MANIFEST_DIR}")).unwrap();
        assert!(!copy.hides_password && copy.text.ends_with("password: ${CARGO_MANIFEST_DIR}\n"));
    }

    #[test]
    fn a_password_that_cannot_be_taken_out_is_refused() {
        for form in [">-\n        hunter2", "a,hunter2"] {
            let refusal = excerpt(&in_block(form)).err().unwrap();
            assert!(refusal.contains("as ${NAME}"), "{refusal}");
        }
    }
}
