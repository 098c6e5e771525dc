//! Makes text from A or B harmless: one line, no markup, no mention, no link.

use unicode_width::UnicodeWidthChar;

/// What the receiving end would otherwise act on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Markup {
    /// Email and SMS.
    None,
    /// Tags mention people and have no escape, so look-alikes take their place.
    Tags,
    /// Slack, which has an escape.
    Entities,
}

const CUT_MARK: &str = "...";

/// Sanitises, then cuts to `bytes_max` between characters and never inside an escape.
pub(super) fn inert(text: &str, markup: Markup, bytes_max: usize) -> String {
    let mut out = String::new();
    let mut cut_at = 0;
    let mut previous = ' ';
    for (at, c) in text.char_indices() {
        match (c, markup) {
            _ if is_invisible(c) => out.push(' '),
            (_, Markup::None) => out.push(c),
            ('<', Markup::Tags) => out.push('＜'),
            ('>', Markup::Tags) => out.push('＞'),
            ('<', Markup::Entities) => out.push_str("&lt;"),
            ('>', Markup::Entities) => out.push_str("&gt;"),
            ('&', Markup::Entities) => out.push_str("&amp;"),
            // Inside a word, `@` mentions nobody, and is kept so that an email address can be
            // copied.
            ('@', _) if !previous.is_ascii_alphanumeric() => out.push('＠'),
            (':', _) if text[at..].starts_with("://") => out.push_str("[:]"),
            _ => out.push(c),
        }
        previous = c;
        if out.len() + CUT_MARK.len() <= bytes_max {
            cut_at = out.len();
        } else if out.len() > bytes_max {
            out.truncate(cut_at);
            out.push_str(CUT_MARK);
            break;
        }
    }
    out
}

/// One line, with what a terminal would act on written as JSON writes it.
pub fn escape_invisible(line: &str) -> String {
    let mut shown = String::with_capacity(line.len());
    for letter in line.chars() {
        if is_invisible(letter) || letter.width().is_none() {
            shown.push_str(&format!("\\u{:04x}", u32::from(letter)));
        } else {
            shown.push(letter);
        }
    }
    shown
}

/// Characters that start a line, hide, or reorder the text around them.
pub fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mentions_links_and_line_breaks_are_disarmed() {
        let text = "<@U1> & @all\r\nhttp://x a@b.cn\u{202e}";
        assert_eq!(inert(text, Markup::None, 99), "<@U1> & @all  http://x a@b.cn ");
        assert_eq!(inert(text, Markup::Tags, 99), "＜＠U1＞ & ＠all  http[:]//x a@b.cn ");
        assert_eq!(
            inert(text, Markup::Entities, 99),
            "&lt;＠U1&gt; &amp; ＠all  http[:]//x a@b.cn "
        );
    }

    #[test]
    fn a_cut_splits_neither_a_character_nor_an_escape() {
        assert_eq!(inert("库存不足", Markup::None, 12), "库存不足");
        assert_eq!(inert("库存不足", Markup::None, 11), "库存...");
        assert_eq!(inert("&&&", Markup::Entities, 12), "&amp;...");
    }
}
