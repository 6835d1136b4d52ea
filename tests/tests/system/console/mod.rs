//! The console in a real browser. A browser takes seconds to start, so each test walks through many pages.

mod browser;
mod cluster;
mod records;
mod strangers;
mod topics;

use daybook_tests::Server;

use self::browser::Browser;

/// Markup that would run, and characters that would hide text or reverse it.
const HOSTILE: &str = "\"'></pre></td><img src=x onerror=alert(1)><script>alert(2)</script>\u{1b}[2J\u{202e}txt.exe";
const HOSTILE_SHOWN: &str =
    r#""'></pre></td><img src=x onerror=alert(1)><script>alert(2)</script>\u{1b}[2J\u{202e}txt.exe"#;

/// A browser at one server's console.
struct Console {
    browser: Browser,
    origin: String,
}

impl Console {
    fn of(server: &Server) -> Self {
        Self { browser: Browser::start(), origin: server.announced("console").trim_end_matches('/').into() }
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.origin)
    }

    #[track_caller]
    fn visit(&self, path: &str, words: &[&str]) {
        self.browser.open(&self.url(path));
        self.shows(words);
    }

    /// For a page that has to be loaded again to change.
    #[track_caller]
    fn await_page(&self, path: &str, words: &[&str]) {
        self.browser.comes_to_see(&self.url(path), words);
        self.shows(words);
    }

    /// The page has these words, is no wider than the window, and has given the browser nothing to complain of.
    #[track_caller]
    fn shows(&self, words: &[&str]) {
        self.browser.sees(words);
        let overflow = "return document.documentElement.scrollWidth - document.documentElement.clientWidth";
        assert_eq!(self.browser.run(overflow, &[]), 0, "{}", self.browser.url());
        assert_eq!(self.browser.take_log(), [""; 0]);
    }

    /// The page has these words, and the browser's one complaint is of its status.
    #[track_caller]
    fn refuses(&self, status: u16, words: &[&str]) {
        self.browser.sees(words);
        let log = self.browser.take_log();
        assert!(matches!(&log[..], [line] if line.contains(&format!("status of {status}"))), "{log:?}");
    }

    /// Fills in the named fields, and presses the main button.
    #[track_caller]
    fn submit(&self, fields: &[(&str, &str)]) {
        for (name, text) in fields {
            self.browser.fill(&format!("form:has(.primary) [name={name}]"), text);
        }
        self.browser.follow("form .primary");
    }

    /// Of the table of records, from the top.
    #[track_caller]
    fn values(&self) -> Vec<String> {
        self.browser.texts(".records td:nth-child(5)")
    }

    /// [`HOSTILE`] is on the page this many times, and made no element.
    #[track_caller]
    fn shows_hostile_text(&self, times: usize) {
        self.shows(&[]);
        let page = self.browser.texts("main").remove(0);
        assert_eq!(page.matches(HOSTILE_SHOWN).count(), times, "{page}");
        assert!(!page.contains(['\u{1b}', '\u{202e}']), "{page}");
        assert_eq!(self.browser.texts("main img, main script"), [""; 0]);
    }
}
