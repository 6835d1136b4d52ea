//! What a caller of `/metrics` can and cannot cause, on a clock that jumps.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};

use super::scraper::{ASKING_REST, MAX_PAGES, READING_LIMIT, Reading};
use super::{Asking, Page, Scraper, Source};

/// Its peer never answers.
#[derive(Default)]
struct Counting {
    askings: AtomicUsize,
    pages: AtomicUsize,
}

impl Source for Counting {
    fn ask(&self, deadline: Instant) -> Asking<'_> {
        self.askings.fetch_add(1, SeqCst);
        Box::pin(sleep_until(deadline))
    }

    fn write(&self, page: &mut Page) {
        page.counter("pages_total", "Pages.").set(self.pages.fetch_add(1, SeqCst) + 1);
    }
}

fn start() -> (Scraper, Arc<Counting>) {
    let counting = Arc::new(Counting::default());
    let source: Arc<dyn Source> = counting.clone();
    let (scraper, serving) = Scraper::new(move || vec![source.clone()]);
    tokio::spawn(serving);
    (scraper, counting)
}

fn page_number(mut reading: Reading) -> io::Result<usize> {
    let chunks: Vec<_> = std::iter::from_fn(|| reading.next_chunk()).collect::<Result<_, _>>()?;
    let text = String::from_utf8(chunks.concat()).unwrap();
    Ok(text.lines().find_map(|line| line.strip_prefix("pages_total ")).unwrap().parse().unwrap())
}

#[tokio::test(start_paused = true)]
async fn callers_share_a_page_and_pages_share_the_answers_of_other_servers() {
    let (scraper, counting) = start();
    let scrape = |scraper: Scraper| async move { page_number(scraper.scrape().await.unwrap()).unwrap() };
    let crowd: JoinSet<_> = (0..100).map(|_| scrape(scraper.clone())).collect();
    assert_eq!(crowd.join_all().await, [1; 100]);
    assert_eq!(scrape(scraper.clone()).await, 2, "a later caller gets a fresh page");
    assert_eq!(counting.askings.load(SeqCst), 1);

    sleep(ASKING_REST).await;
    scrape(scraper).await;
    assert_eq!(counting.askings.load(SeqCst), 2);
}

#[tokio::test(start_paused = true)]
async fn callers_that_do_not_read_hold_few_pages_and_not_for_long() {
    let (scraper, counting) = start();
    let mut unread = Vec::new();
    for _ in 0..3 * MAX_PAGES {
        unread.push(scraper.scrape().await.unwrap());
    }
    assert_eq!(counting.pages.load(SeqCst), MAX_PAGES);
    assert_eq!(page_number(unread.remove(1)).unwrap(), 2);

    sleep(READING_LIMIT).await;
    assert_eq!(page_number(scraper.scrape().await.unwrap()).unwrap(), MAX_PAGES + 1);
    assert!(unread.into_iter().all(|reading| page_number(reading).is_err()));
}

#[test]
fn a_label_cannot_end_its_value_or_its_line() {
    let mut page = Page::default();
    page.gauge("lag", "Lag.").sample(&[("group", &"é\\\"} 1\nup"), ("partition", &7)], 3);
    assert_eq!(page.text().lines().nth(2), Some(r#"lag{group="é\\\"} 1\nup",partition="7"} 3"#));
}
