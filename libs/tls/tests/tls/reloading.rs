//! Files that change under a running server.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use daybook_test_pki::{Authority, replace};
use daybook_tls::{Acceptor, ClientAuth, Identity};
use tempfile::TempDir;
use tokio::time::{Duration, sleep, timeout};

use crate::{PATIENCE, client, meet, options};

async fn until(condition: impl AsyncFn() -> bool) {
    let wait = async {
        while !condition().await {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, wait).await.unwrap();
}

fn expiry(file: &Path) -> f64 {
    let families = prometheus::gather();
    let family = families.iter().find(|family| family.name() == "daybook_tls_certificate_expiry_timestamp_seconds");
    let mut samples = family.unwrap().get_metric().iter();
    samples.find(|sample| Path::new(sample.get_label()[0].value()) == file).unwrap().get_gauge().get_value()
}

#[tokio::test]
async fn an_expired_certificate_is_renewed_by_swapping_a_link_as_kubernetes_does() {
    let (ca, volume) = (Authority::new("ca"), TempDir::new().unwrap());
    let data = volume.path().join("..data");
    symlink(ca.issue_expired("server").cert.parent().unwrap(), &data).unwrap();
    let identity = Identity { cert: data.join("tls.crt"), key: data.join("tls.key") };
    let server = Acceptor::new(&options(identity.clone(), ClientAuth::None)).unwrap();
    let client = client(&ca.ca_file(), None);
    assert!(meet(&client, &server).await.unwrap_err().contains("expired"));
    assert_eq!(expiry(&identity.cert), 978_307_200.0);

    symlink(ca.issue("server").cert.parent().unwrap(), volume.path().join("next")).unwrap();
    fs::rename(volume.path().join("next"), &data).unwrap();
    until(async || meet(&client, &server).await.is_ok() && expiry(&identity.cert) > 4e9).await;
}

#[tokio::test]
async fn a_withdrawn_ca_takes_effect_while_a_bad_certificate_file_leaves_the_last_good_one() {
    let (old, new) = (Authority::new("old"), Authority::new("new"));
    let (own, cas) = (old.issue("server"), old.ca_file().with_file_name("cas.crt"));
    replace(&cas, &[&old.ca_file()]);
    let identity = Identity { cert: own.cert.clone(), key: own.key.clone() };
    let server = Acceptor::new(&options(identity, ClientAuth::Required(vec![cas.clone()]))).unwrap();
    let [by_old, by_new] = [&old, &new].map(|ca| client(&old.ca_file(), Some(ca.issue("client"))));
    meet(&by_old, &server).await.unwrap();

    // By the time two changes of the CAs have been seen, so has this certificate without its key.
    let next = new.issue("server");
    replace(&own.cert, &[&next.cert]);
    replace(&cas, &[&old.ca_file(), &new.ca_file()]);
    until(async || meet(&by_new, &server).await.is_ok()).await;
    replace(&cas, &[&new.ca_file()]);
    until(async || meet(&by_old, &server).await.is_err()).await;
    meet(&by_new, &server).await.unwrap();

    replace(&own.key, &[&next.key]);
    let trusting_new = client(&new.ca_file(), Some(new.issue("client")));
    until(async || meet(&trusting_new, &server).await.is_ok()).await;
}
