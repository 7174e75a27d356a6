//! Random text with the syntax of SQL, shells, tools and templates in it, which must stay a value in every place.

use fastrand::Rng;

use super::pick;

const VALUES: usize = 6;
const PIECES: [&str; 24] = [
    "'",
    "\"",
    "\\",
    "\n",
    " ",
    "$(touch owned)",
    "`touch owned`",
    "; touch owned",
    "#V",
    "#PW",
    ":V",
    "<%=1%>",
    "?>",
    "<@=2@>",
    "@>",
    "../",
    " -FILE=owned",
    "--",
    "*",
    "${HOME}",
    "é",
    "x",
    "$$",
    "\n-APPEND",
];

const PROJECT: &str = r##"on: sqlite postgres mysql duckdb
=== eltra.toml
variables.V = { type = "text", default = "" }
variables.PW = { type = "text", secret = true, default = "hunter22" }
=== procedures/places.toml
[[task]]
on = "dw"
sql = """delete from dw.t;
insert into dw.t values (1, #V), (2, :V), (3, '#V'), (4, '<%=odiRef.getOption("V")%>'), (5, <@="#V"@>)"""

[[task]]
source = { on = "dw", sql = "select id, v as w from dw.t" }
on = "dw"
sql = "insert into dw.t values (:id + 10, :w)"

[[task]]
source = { on = "dw", sql = "select id, v as w from dw.t" }
tool = """
OdiOSCommand -OUT_FILE=out/#id -FILE_APPEND=NO
[ #w = "#w" ] && [ '#w' = "$(printf %s. #w | sed '$s/.$//')" ] && test -n #PW && printf '%s\\n' #w"""

[[task]]
tool = 'OdiOutFile -FILE=out/text -TEXT=#V'

[[task]]
tool = """
OdiOutFile -FILE=out/tags
<?="<%=odiRef.getOption("V")%>"?>"""

$ dw 'create table t (id integer, v varchar(200))'
"##;

pub(super) fn case(rng: &mut Rng) -> String {
    let mut case = String::from(PROJECT);
    for _ in 0..VALUES {
        let value = (0..6).map(|_| pick(rng, &PIECES)).chain(["z"]).collect::<String>();
        let spelt: String = value.bytes().map(|byte| format!("\\x{byte:02x}")).collect();
        case += &format!("$ V=$'{spelt}'; load places --var \"V=$V\"; ls out | wc -l\ndone\n12\n");
        case += "$ for file in out/*; do printf '%s\\n' \"$V\" | cmp - $file; done\n";
    }
    case + "$ find . -name 'owned*'; cat .eltra/*.db | grep -ac hunter22\n0\n[exit 1]\n"
}
