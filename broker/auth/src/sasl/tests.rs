use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const SHA_256: Mechanism = Mechanism::Scram(Hash::Sha256);

fn hello(message: &str) -> Hello {
    match SHA_256.claim(message.as_bytes()).unwrap().evidence {
        Evidence::Scram(hello) => hello,
        Evidence::Password(_) => panic!("SCRAM sends no password"),
    }
}

/// Logs in as a client does, which sends back what `echo` makes of the broker's nonce.
fn log_in(credential: &Credential, password: &str, echo: impl Fn(&str) -> String) -> Result<String, LoginError> {
    let (hash, challenge) = (credential.hash, hello("n,,n=ann,r=mine").challenge(credential.clone()));
    let signed = format!("c=biws,r={}", echo(&challenge.message().split(',').next().unwrap()[2..]));
    let transcript = format!("n=ann,r=mine,{},{signed}", challenge.message());
    let key = hash.sign(&hash.salted(password.as_bytes(), &credential.salt.0, credential.iterations), b"Client Key");
    let signature = hash.sign(&hash.digest(&key), transcript.as_bytes());
    let proof: Vec<_> = key.iter().zip(signature).map(|(a, b)| a ^ b).collect();
    challenge.judge(format!("{signed},p={}", BASE64_STANDARD.encode(proof)).as_bytes())
}

#[test]
fn the_exchange_of_rfc_7677_comes_out_the_same() {
    let (salt, iterations) = (BASE64_STANDARD.decode("W22ZaJ0SNY7soEsUEjb6gQ==").unwrap(), 4096.try_into().unwrap());
    let salted = Hash::Sha256.salted(b"pencil", &salt, iterations);
    let credential = Credential::of_salted_password(Hash::Sha256, iterations, &salt, &salted);
    let challenge =
        hello("n,,n=user,r=rOprNGfwEbeRWgbNEkqO").challenge_with(credential, "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0");
    let answer =
        "c=biws,r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=";
    assert_eq!(challenge.judge(answer.as_bytes()).unwrap(), "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
}

#[test]
fn only_the_password_logs_in_and_only_under_the_brokers_nonce() {
    for hash in Hash::ALL {
        let credential = Credential::of_password(hash, b"right");
        assert!(log_in(&credential, "right", str::to_owned).is_ok());
        assert!(log_in(&credential, "right", |nonce| format!("mine{nonce}")).is_ok());
        assert_eq!(log_in(&credential, "wrong", str::to_owned), Err(LoginError::Wrong));
        for replayed in ["mine", "minemine", "mineearlier"] {
            assert!(matches!(log_in(&credential, "right", |_| replayed.into()), Err(LoginError::Malformed(_))));
        }
        assert!(credential.takes(b"right") && !credential.takes(b"wrong"));
    }
}

#[test]
fn a_decoy_is_steady_looks_real_and_takes_no_password() {
    let decoys = Decoys::generate();
    let decoy = SHA_256.decoy(&decoys, "ann");
    assert_eq!(decoy, SHA_256.decoy(&decoys, "ann"));
    assert_ne!(decoy.salt.0, SHA_256.decoy(&decoys, "bob").salt.0);
    assert_ne!(decoy.salt.0, SHA_256.decoy(&Decoys::generate(), "ann").salt.0);
    for credential in [&decoy, &Credential::of_password(Hash::Sha256, b"right")] {
        let salt = str::from_utf8(&credential.salt.0).unwrap();
        assert!((16..=26).contains(&salt.len()) && salt.chars().all(|c| c.is_digit(36)), "{salt}");
        assert_eq!(credential.iterations.get(), 4096);
    }
    assert_eq!(log_in(&decoy, "", str::to_owned), Err(LoginError::Wrong));
}

#[test]
fn a_first_message_names_its_user_or_is_refused() {
    let name = |mechanism: Mechanism, message: &str| mechanism.claim(message.as_bytes()).map(|claim| claim.name);
    assert_eq!(name(SHA_256, "n,,n=a=2Cb=3D2C,r=x,more=1").unwrap(), "a,b=2C");
    assert_eq!(name(SHA_256, "y,a=ann,n=ann,r=x").unwrap(), "ann");
    assert_eq!(name(Mechanism::Plain, "ann\0ann\0secret").unwrap(), "ann");
    assert_eq!(name(SHA_256, "n,a=admin,n=ann,r=x"), Err(LoginError::ActsAsAnother));
    assert_eq!(name(Mechanism::Plain, "admin\0ann\0secret"), Err(LoginError::ActsAsAnother));
    for bad in ["", "p=tls-unique,,n=a,r=x", "n,,m=1,n=a,r=x", "n,,n=a=,r=x", "n,,n=a,r=", "n,,n=a,r=x,tokenauth=true"]
    {
        assert!(matches!(name(SHA_256, bad), Err(LoginError::Malformed(_))), "{bad}");
    }
    for bad in ["", "ann\0secret", "\0ann\0", "\0\0secret", "\0ann\0secret\0"] {
        assert!(matches!(name(Mechanism::Plain, bad), Err(LoginError::Malformed(_))), "{bad:?}");
    }
}
