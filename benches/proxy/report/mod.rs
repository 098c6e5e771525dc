//! The results of a run, and the tables and the chart that are drawn from them.

mod chart;
mod machine;
mod table;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::figure::Line;
use crate::rows::{Row, Section};

const SAVED: &str = "performance.json";
const PAGE: &str = "performance.md";
const CHART: &str = "performance.svg";
const BEGIN: &str = "<!-- scripts/bench writes from here -->\n";
const END: &str = "<!-- to here -->";

#[derive(Serialize, Deserialize)]
pub struct Results {
    machine: String,
    pub is_shortened: bool,
    /// By the row's name. None if it failed.
    pub rows: BTreeMap<String, Option<Vec<Line>>>,
}

impl Results {
    pub fn new() -> Result<Self> {
        Ok(Self { machine: machine::describe()?, is_shortened: false, rows: BTreeMap::new() })
    }

    pub fn saved(docs: &Path) -> Result<Self> {
        let file = docs.join(SAVED);
        let context = || format!("cannot read {}: first publish all rows", file.display());
        serde_json::from_slice(&fs::read(&file).with_context(context)?).with_context(context)
    }

    /// With its heading. Empty if none of `rows` was run.
    pub fn table<'a>(&self, title: &str, rows: impl IntoIterator<Item = &'a Row>) -> String {
        let with_result = |row: &'a Row| Some((row, self.rows.get(&row.name)?.as_deref()));
        let rows: Vec<_> = rows.into_iter().filter_map(with_result).collect();
        if rows.is_empty() {
            String::new()
        } else {
            format!("\n### {title}\n\n{}", table::draw(&rows))
        }
    }

    pub fn publish(&self, sections: &[Section], docs: &Path) -> Result<()> {
        fs::write(docs.join(SAVED), serde_json::to_string_pretty(self)? + "\n")?;
        let rows = sections.iter().flat_map(|section| &section.rows);
        let lines_of = |row: &Row| self.rows.get(&row.name).into_iter().flatten().flatten();
        let lines = rows.flat_map(|row| lines_of(row).map(move |line| (row, line)));
        fs::write(docs.join(CHART), chart::draw(&lines.collect::<Vec<_>>()))?;

        let page = fs::read_to_string(docs.join(PAGE)).with_context(|| format!("no {PAGE}"))?;
        let parts = page.split_once(BEGIN).zip(page.split_once(END));
        let ((above, _), (_, below)) =
            parts.with_context(|| format!("{PAGE} lacks its markers"))?;
        let warning =
            if self.is_shortened { " The runs were shortened, and do not count." } else { "" };
        let tables: String = sections.iter().map(|it| self.table(&it.title, &it.rows)).collect();
        let figures = format!("\n{}{warning}\n{tables}\n", self.machine);
        Ok(fs::write(docs.join(PAGE), [above, BEGIN, &figures, END, below].concat())?)
    }
}
