//! Headless Chromium, driven through WebDriver. It can reach nothing but 127.0.0.1.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use daybook_tests::{PATIENCE, Process, eventually};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Names a folder, which gets a picture of each page in light and in dark.
const SCREENSHOTS: &str = "TEST_SCREENSHOTS";
const WIDTH: u64 = 1280;
const FLAGS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    // The browser ends when the pipe closes, so it cannot outlive a driver that is killed.
    "--remote-debugging-pipe",
];

pub(super) struct Browser {
    port: u16,
    session: String,
    _driver: Process,
    /// Declared last, so that it outlives the process.
    _home: TempDir,
}

impl Browser {
    pub(super) fn start() -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut command = Command::new("chromedriver");
        command.arg("--port=0").env("HOME", home.path()).env("TMPDIR", home.path());
        // It picks a port that is free for IPv6, and exits if another test has that number for IPv4.
        let (driver, port) = eventually("chromedriver to find a port", || {
            let mut driver = Process::spawn(&mut command);
            let line = driver.wait_for_line(|line| line.contains("started successfully") || line.contains("Exiting"));
            let port = line.trim_end_matches('.').rsplit(' ').next().unwrap().parse();
            port.map(|port| (driver, port)).map_err(|_| line)
        });

        let mut flags = Vec::from(FLAGS.map(String::from));
        flags.push(format!("--window-size={WIDTH},900"));
        // Chromium has no sandbox for root, and will not start without being told so.
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".into()));
        let wanted = json!({
            // The tests' servers have certificates from a CA of their own.
            "acceptInsecureCerts": true,
            "unhandledPromptBehavior": "dismiss and notify",
            "goog:chromeOptions": {"args": flags},
            "goog:loggingPrefs": {"browser": "WARNING"},
        });
        let started = exchange(port, "POST /session", &json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        let session = started["sessionId"].as_str().unwrap_or_else(|| panic!("no browser: {started}")).into();
        Self { port, session, _driver: driver, _home: home }
    }

    /// Returns once the page has loaded.
    #[track_caller]
    pub(super) fn open(&self, url: &str) {
        self.command("url", json!({"url": url})).unwrap();
    }

    /// Runs the body of a function in the page, and gives what it returns. A promise is awaited.
    #[track_caller]
    pub(super) fn run(&self, script: &str, arguments: &[&str]) -> Value {
        self.try_run(script, arguments).unwrap()
    }

    #[track_caller]
    pub(super) fn url(&self) -> String {
        self.run("return location.href", &[]).as_str().unwrap().into()
    }

    /// The text of each element that a CSS selector matches.
    #[track_caller]
    pub(super) fn texts(&self, selector: &str) -> Vec<String> {
        let script = "return Array.from(document.querySelectorAll(arguments[0]), it => it.textContent.trim())";
        serde_json::from_value(self.run(script, &[selector])).unwrap()
    }

    /// Waits until the page shows all of these words.
    #[track_caller]
    pub(super) fn sees(&self, words: &[&str]) {
        eventually(&format!("a page with {words:?}"), || self.shows(words));
    }

    /// The same for a page that has to be loaded again to change.
    #[track_caller]
    pub(super) fn comes_to_see(&self, url: &str, words: &[&str]) {
        eventually(&format!("{url} to have {words:?}"), || {
            // What the browser said of an earlier try does not count.
            self.take_log();
            self.open(url);
            self.shows(words)
        });
    }

    /// Replaces what a field holds, key by key.
    #[track_caller]
    pub(super) fn fill(&self, selector: &str, text: &str) {
        let field = self.find(selector);
        self.command(&format!("{field}/clear"), json!({})).unwrap();
        self.command(&format!("{field}/value"), json!({"text": text})).unwrap();
    }

    #[track_caller]
    pub(super) fn click(&self, selector: &str) {
        self.command(&format!("{}/click", self.find(selector)), json!({})).unwrap();
    }

    /// Clicks a link or a form's button, and waits for the next page. The driver does not always wait by itself.
    #[track_caller]
    pub(super) fn follow(&self, selector: &str) {
        self.run("document.wasLeft = true", &[]);
        self.click(selector);
        eventually(&format!("the page after {selector}"), || {
            let is_loaded = self.try_run("return !document.wasLeft && document.readyState == 'complete'", &[])?;
            if is_loaded == true { Ok(()) } else { Err(is_loaded) }
        });
    }

    /// The warnings and errors since the last call.
    #[track_caller]
    pub(super) fn take_log(&self) -> Vec<String> {
        let entries = self.command("se/log", json!({"type": "browser"})).unwrap();
        entries.as_array().unwrap().iter().map(|entry| entry["message"].as_str().unwrap().into()).collect()
    }

    #[track_caller]
    pub(super) fn photograph(&self, name: &str) {
        let Some(folder) = env::var_os(SCREENSHOTS) else { return };
        let devtools = |name, params| self.command("goog/cdp/execute", json!({"cmd": name, "params": params})).unwrap();
        let height = self.run("return Math.min(document.documentElement.scrollHeight, 1600)", &[]);
        let clip = json!({"x": 0, "y": 0, "width": WIDTH, "height": height, "scale": 1});
        for scheme in ["dark", "light"] {
            devtools(
                "Emulation.setEmulatedMedia",
                json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
            );
            let picture = devtools("Page.captureScreenshot", json!({"captureBeyondViewport": true, "clip": clip}));
            let picture = BASE64_STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
            fs::write(Path::new(&folder).join(format!("{name}-{scheme}.png")), picture).unwrap();
        }
    }

    fn shows(&self, words: &[&str]) -> Result<(), Value> {
        let shown = self.try_run("return document.body.innerText", &[])?;
        if words.iter().all(|word| shown.as_str().unwrap().contains(word)) { Ok(()) } else { Err(shown) }
    }

    /// Gives the element's path.
    #[track_caller]
    fn find(&self, selector: &str) -> String {
        let found = self.command("element", json!({"using": "css selector", "value": selector})).unwrap();
        format!("element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    fn try_run(&self, script: &str, arguments: &[&str]) -> Result<Value, Value> {
        self.command("execute/sync", json!({"script": script, "args": arguments}))
    }

    fn command(&self, path: &str, body: Value) -> Result<Value, Value> {
        let value = exchange(self.port, &format!("POST /session/{}/{path}", self.session), &body).unwrap();
        if value.get("error").is_some() { Err(value["message"].clone()) } else { Ok(value) }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // If this fails, the driver's end takes the browser with it.
        let _ = exchange(self.port, &format!("DELETE /session/{}", self.session), &json!({}));
    }
}

/// `request` is a method and a path. The driver keeps a connection open, so an answer is read by its length.
fn exchange(port: u16, request: &str, body: &Value) -> io::Result<Value> {
    let (mut stream, body) = (TcpStream::connect(("127.0.0.1", port))?, body.to_string());
    stream.set_read_timeout(Some(PATIENCE))?;
    let head = format!("{request} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Length: {}\r\n\r\n", body.len());
    stream.write_all((head + &body).as_bytes())?;

    let (mut stream, mut length) = (BufReader::new(stream), 0);
    for line in stream.by_ref().lines() {
        match line?.to_lowercase().as_str() {
            "" => break,
            line => length = line.strip_prefix("content-length:").map_or(length, |it| it.trim().parse().unwrap()),
        }
    }
    Ok(serde_json::from_reader::<_, Value>(stream.take(length))?["value"].take())
}
