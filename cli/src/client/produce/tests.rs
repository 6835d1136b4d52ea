use std::cell::RefCell;
use std::io::{self, BufReader, Cursor, Write};
use std::time::Duration;

use daybook_admin::{CallError, Code, Data, Error, NewRecord, NewRecords, Placed};

use super::form::Form;
use super::input::{Input, Line, MAX_WAITING_BYTES};
use super::writer::Writer;

fn values() -> Form {
    Form::Value { key: None, headers: Vec::new() }
}

fn lines(texts: &[&str]) -> Vec<Line> {
    (1..).zip(texts).map(|(number, &text)| Line { number, record: values().record(text.into()).unwrap() }).collect()
}

fn refusal(code: Code) -> CallError {
    CallError::Refused(Error::new(code, "no", "Stop"))
}

fn silence(unsure: bool) -> CallError {
    CallError::NoAnswer { address: "there".into(), reason: "reset".into(), unsure }
}

fn placed(request: &NewRecords) -> Vec<Placed> {
    vec![Placed { partition: 4, offset: 0 }; request.records.len()]
}

#[tokio::test]
async fn a_request_is_repeated_only_if_it_surely_wrote_nothing() {
    let unsure = [Code::OutcomeUnknown, Code::PartlyWritten, Code::Unavailable, Code::Internal].map(refusal);
    let unsure = unsure.into_iter().chain([silence(true)]).map(|error| (error, "outcome of lines 1 to 2 is unknown"));
    let others = [(refusal(Code::Forbidden), "line 1: no"), (refusal(Code::NotWritten), ""), (silence(false), "")];
    for (error, words) in unsure.chain(others) {
        let first_answer = RefCell::new(Some(error.clone()));
        let append = async |request: &NewRecords| first_answer.take().map_or_else(|| Ok(placed(request)), Err);
        let mut writer = Writer::new(append, None);
        let told = writer.write(&lines(&["a", "b"])).await.err().map(|stop| stop.explain(0).to_string());
        assert_eq!(writer.written(), if words.is_empty() { 2 } else { 0 }, "{error}");
        assert!(told.unwrap_or_default().contains(words), "{error}");
    }
}

#[tokio::test]
async fn the_line_that_a_server_refuses_is_found_and_those_before_it_share_a_partition() {
    let stored = RefCell::new(Vec::new());
    let append = async |request: &NewRecords| {
        if request.records.iter().any(|record| record.value == Some("bad".into())) {
            return Err(refusal(Code::InvalidValue));
        }
        stored.borrow_mut().extend(request.records.iter().map(|it| (it.partition, it.value.clone().unwrap())));
        Ok(placed(request))
    };
    let mut writer = Writer::new(append, None);
    let stop = writer.write(&lines(&["a", "b", "c", "bad", "e"])).await.unwrap_err();
    let told = stop.explain(writer.written()).to_string();
    assert_eq!(told, "line 4: no\nWrote 3 records before that line, and nothing from it on");
    assert_eq!(stored.take(), [(None, "a".into()), (None, "b".into()), (Some(4), "c".into())]);
}

#[tokio::test]
async fn a_short_first_line_does_not_wait_for_a_second() {
    let (reader, mut writer) = io::pipe().unwrap();
    let mut input = Input::start(|| BufReader::new(reader), values());
    writer.write_all(b"a\n").unwrap();
    assert_eq!(input.next_batch().await.unwrap()[0].record.value, Some("a".into()));
}

#[tokio::test]
async fn a_batch_is_bounded_and_blank_lines_keep_their_numbers() {
    let line_bytes = MAX_WAITING_BYTES / 4;
    let file = format!("{}\n \t\r\n", "x".repeat(line_bytes)).repeat(12);
    let (mut input, mut numbers) = (Input::start(|| Cursor::new(file), values()), Vec::new());
    while let Some(batch) = input.next_batch().await {
        assert!(batch.len() * line_bytes <= MAX_WAITING_BYTES);
        numbers.extend(batch.iter().map(|line| line.number));
        // As a slow server would, this lets the reader get as far ahead as it may. Nothing rests on how far that is.
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    assert_eq!(numbers, (1..24).step_by(2).collect::<Vec<_>>());
    assert_eq!(input.finish().unwrap(), 12);
}

#[test]
fn json_needs_a_value_and_takes_no_stray_field() {
    let read = |line: &str| Form::Json.record(line.into());
    let binary = NewRecord { key: Some(Data(vec![0xff])), timestamp: Some(7), ..NewRecord::default() };
    assert_eq!(read(r#" {"partition":9,"offset":1,"timestamp":7,"key":{"base64":"/w=="},"value":null} "#), Ok(binary));
    for (line, words) in [
        (r#"{"key":"k"}"#, "missing field `value`"),
        (r#"{"id":1,"value":"v"}"#, "unknown field `id`"),
        (r#"{"value":{"id":1}}"#, "expected a string"),
        (r#"{"value":"v"} x"#, "at column 15"),
        (r#"["k","v",[],1,2,3]"#, "no JSON object"),
    ] {
        assert!(read(line).is_err_and(|reason| reason.contains(words)), "{line}: {:?}", read(line));
    }
}
