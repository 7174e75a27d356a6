//! The standard tools, under ODI's names. Each reads its parameters, and acts through the host's capabilities.
//!
//! They use only the public SDK. No row and no secret passes through them, but for the rejects that [`report`] lists.

mod files;
mod network;
mod process;
mod report;
mod sessions;
mod unload;
mod wait;

use eltra_plugin::tool::Kind::{Code, Number, Path, Paths, Secret, Switch, Text};
use eltra_plugin::tool::Tool;

fn of_files(name: &str) -> Tool {
    Tool::new(name).optional(Path, &["FILE", "DIR"]).optional(Switch, &["RECURSE", "CASESENS"])
}

fn to_files(name: &str) -> Tool {
    of_files(name).optional(Path, &["TOFILE", "TODIR"]).optional(Switch, &["OVERWRITE"])
}

fn sftp(name: &str) -> Tool {
    Tool::new(name)
        .required(Path, &["LOCAL_DIR", "REMOTE_DIR"])
        .optional(Path, &["LOCAL_FILE", "REMOTE_FILE", "IDENTITY_FILE", "KNOWNHOSTS_FILE"])
        .optional(Text, &["SERVER", "HOST", "USER"])
        .optional(Secret, &["PASSWORD"])
}

/// Every task is logged, so `LOG_LEVEL` changes nothing.
fn starting(name: &str) -> Tool {
    Tool::new(name)
        .optional(Text, &["CONTEXT", "SESSION_NAME", "KEYWORDS", "LOG_LEVEL"])
        .optional(Code, &[Tool::VARIABLES])
}

eltra_plugin::export_tools![
    (
        Tool::new("OdiSqlUnload")
            .required(Path, &["FILE"])
            .optional(Text, &["SCHEMA", "DRIVER", "URL", "USER", "FILE_FORMAT", "DATE_FORMAT", "FETCH_SIZE"])
            .optional(
                Text,
                &["FIELD_SEP", "XFIELD_SEP", "ROW_SEP", "XROW_SEP", "CHARSET_ENCODING", "XML_CHARSET_ENCODING"]
            )
            .optional(Secret, &["PASS"])
            .optional(Switch, &["HEADER"])
            .optional(Path, &["QUERY_FILE"])
            .optional(Code, &["QUERY"])
            .body("QUERY"),
        unload::run
    ),
    (
        Tool::new("OdiOutFile")
            .required(Path, &["FILE"])
            .optional(Switch, &["APPEND"])
            .optional(Text, &["CHARSET_ENCODING", "XROW_SEP", "TEXT"])
            .body("TEXT"),
        files::write
    ),
    (
        Tool::new("OdiSendMail")
            .required(Text, &["FROM", "TO"])
            .optional(Text, &["SERVER", "MAILHOST", "USER", "CC", "BCC", "SUBJECT", "MSGBODY"])
            .optional(Number, &["PORT"])
            .optional(Switch, &["AUTH"])
            .optional(Secret, &["PASS"])
            .optional(Paths, &["ATTACH"])
            .body("MSGBODY"),
        network::mail
    ),
    (
        Tool::new("OdiOSCommand")
            .required(Code, &["COMMAND"])
            .optional(Path, &["OUT_FILE", "ERR_FILE", "WORKING_DIR"])
            .optional(Switch, &["FILE_APPEND", "SYNCHRONOUS"])
            .body("COMMAND"),
        process::run
    ),
    (Tool::new("OdiCheckReport").required(Path, &["FILE"]).optional(Text, &["SINCE", "SCHEMA"]), report::run),
    (Tool::new("OdiSleep").required(Number, &["DELAY"]), wait::sleep),
    (
        Tool::new("OdiFileWait")
            .required(Path, &["DIR", "PATTERN"])
            .optional(Text, &["ACTION"])
            .optional(Path, &["TODIR", "TOFILE"])
            .optional(Number, &["FILECOUNT", "TIMEOUT", "POLLINT", "HEADER"])
            .optional(Switch, &["OVERWRITE", "CASESENS", "KEEP_FIRST_HEADER", "NOFILE_ERROR"]),
        wait::for_files
    ),
    (
        Tool::new("OdiWaitForData")
            .required(Text, &["LSCHEMA", "TABLE_NAME"])
            .optional(Code, &["SQL_FILTER"])
            .optional(Number, &["GLOBAL_ROWCOUNT", "UNIT_ROWCOUNT", "TIMEOUT", "POLLINT"])
            .optional(Switch, &["TIMEOUT_WITH_ROWS_OK"]),
        wait::for_rows
    ),
    (
        Tool::new("OdiWaitForLogData")
            .required(Text, &["LSCHEMA", "SUBSCRIBER_NAME"])
            .optional(Text, &["TABLE_NAME", "CDC_SET_NAME", "OPTIMIZED_WAIT"])
            .optional(Number, &["GLOBAL_ROWCOUNT", "UNIT_ROWCOUNT", "TIMEOUT", "POLLINT"])
            .optional(Switch, &["TIMEOUT_WITH_ROWS_OK"]),
        wait::for_changes
    ),
    (to_files("OdiFileCopy"), |host, arguments| files::Found::named(host, arguments)?.copy("files.copy")),
    (to_files("OdiFileMove"), |host, arguments| files::Found::named(host, arguments)?.copy("files.move")),
    (of_files("OdiFileDelete").optional(Switch, &["NOFILE_ERROR"]), files::delete),
    (
        Tool::new("OdiFileAppend")
            .required(Path, &["FILE", "TOFILE"])
            .optional(Number, &["HEADER"])
            .optional(Switch, &["OVERWRITE", "CASESENS", "KEEP_FIRST_HEADER"]),
        |host, arguments| files::Found::named(host, arguments)?.gather("files.join")
    ),
    (Tool::new("OdiMkDir").required(Path, &["DIR"]), files::make_folder),
    (of_files("OdiZip").required(Path, &["TOFILE"]).optional(Switch, &["OVERWRITE"]), |host, arguments| {
        files::Found::named(host, arguments)?.gather("files.zip")
    }),
    (Tool::new("OdiUnZip").required(Path, &["FILE", "TODIR"]).optional(Switch, &["OVERWRITE"]), files::unzip),
    (sftp("OdiSftpGet"), network::get),
    (sftp("OdiSftpPut"), network::put),
    (
        starting("OdiStartScen")
            .required(Text, &["SCEN_NAME"])
            .optional(Text, &["SCEN_VERSION"])
            .optional(Number, &["SYNC_MODE"]),
        sessions::start_scenario
    ),
    (
        starting("OdiStartLoadPlan")
            .required(Text, &["LOAD_PLAN_NAME"])
            .optional(Switch, &["SYNC"])
            .optional(Number, &["POLLINT"]),
        sessions::start_plan
    ),
    (
        Tool::new("OdiWaitForChildSession")
            .optional(Number, &["PARENT_SESS_NO", "POLL_INT"])
            .optional(Text, &["SESSION_NAME_FILTER", "SESSION_KEYWORDS", "MAX_CHILD_ERROR"]),
        sessions::wait
    ),
    (
        Tool::new("OdiGenerateAllScen").optional(Text, &["PROJECT", "FOLDER", "MODE"]).optional(
            Switch,
            &["GENERATE_PACK", "GENERATE_POP", "GENERATE_MAP", "GENERATE_TRT", "GENERATE_VAR", "MATERIALIZED"]
        ),
        sessions::generate
    ),
    (
        Tool::new("OdiExportScen")
            .required(Text, &["SCEN_NAME"])
            .optional(Text, &["SCEN_VERSION", "XML_VERSION", "XML_CHARSET", "JAVA_CHARSET"])
            .optional(Path, &["EXPORT_DIR", "FILE_NAME"])
            .optional(Switch, &["FORCE_OVERWRITE", "RECURSIVE_EXPORT"]),
        sessions::export
    ),
    (Tool::new("OdiImportScen").required(Path, &["FILE_NAME"]).optional(Text, &["IMPORT_MODE"]), sessions::import),
    (
        Tool::new("OdiPurgeLog")
            .optional(Text, &["PURGE_TYPE", "FROMDATE", "TODATE", "CONTEXT_CODE", "NAME", "SESSION_STATUS"])
            .optional(Number, &["COUNT"])
            .optional(Switch, &["PURGE_REPORTS"]),
        sessions::purge
    ),
];
