//! Draws wall times as bars, each job on its own scale.

const WIDTH: f64 = 820.0;
const LINE: usize = 18;
/// Where the bars start, and how long the longest of a job is.
const BARS: (f64, f64) = (230.0, 470.0);

const STYLE: &str = "text{font:13px system-ui,sans-serif;fill:#24292f}.job{font-weight:600}.name{text-anchor:end}\
    .page{fill:#fff}.other{fill:#afb8c1}.own{fill:#0b7a75}\
    @media(prefers-color-scheme:dark){text{fill:#e6edf3}.page{fill:#0d1117}.other{fill:#57606a}.own{fill:#2fc4b2}}";

/// Each job has its contenders' names and seconds, Eltra's first.
pub(super) fn svg(jobs: &[(&str, Vec<(&str, f64)>)]) -> String {
    let (mut shapes, mut y) = (Vec::new(), 0);
    for (job, bars) in jobs.iter().filter(|(_, bars)| bars.len() > 1) {
        y += LINE * 3 / 2;
        shapes.push(format!(r#"<text class="job" x="10" y="{y}">{job}</text>"#));
        let (own, mut bars) = (bars[0].1, bars.clone());
        bars.sort_by(|one, other| one.1.total_cmp(&other.1));
        let longest = bars[bars.len() - 1].1;
        for (name, seconds) in bars {
            y += LINE;
            let (class, length) =
                (if name == "Eltra" { "own" } else { "other" }, (seconds / longest * BARS.1).max(1.0));
            let (name, start, ratio) = (name.replace('`', ""), BARS.0, seconds / own);
            shapes.push(format!(r#"<text class="name" x="{}" y="{y}">{name}</text>"#, start - 8.0));
            shapes
                .push(format!(r#"<rect class="{class}" x="{start}" y="{}" width="{length:.0}" height="13"/>"#, y - 11));
            shapes.push(format!(r#"<text x="{:.0}" y="{y}">{seconds:.2} s, {ratio:.1}×</text>"#, start + length + 6.0));
        }
    }
    let size = format!(r#"width="{WIDTH}" height="{}""#, y + LINE);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" {size}>\n<style>{STYLE}</style>\n<rect class=\"page\" {size}/>\n{}\n</svg>\n",
        shapes.join("\n")
    )
}
