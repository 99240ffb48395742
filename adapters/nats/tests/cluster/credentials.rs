//! Getting into a NATS that asks who is there.

use std::fs;
use std::path::PathBuf;

use data_encoding::BASE64URL_NOPAD;
use nkeys::KeyPair;
use purview_nats::{Cluster, Error, Options};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::nats::Nats;

/// Connects, and uses the store.
fn enter(url: &str, change: impl FnOnce(&mut Options)) -> Result<(), Error> {
    let mut options = Options::default();
    change(&mut options);
    Cluster::connect(url, options)?.agree("greeting", b"hello").map(|agreed| assert_eq!(agreed, b"hello"))
}

fn write(directory: &TempDir, name: &str, text: &str) -> PathBuf {
    let path = directory.path().join(name);
    fs::write(&path, text).unwrap();
    path
}

#[test]
fn a_password_or_a_token_goes_in_the_url_and_into_no_error() {
    for (settings, right, wrong) in [
        ("authorization { user: game, password: \"p@ss:1\" }", "game:p%40ss%3A1", "game:hunter2"),
        ("authorization { token: sesame }", "sesame", "hunter2"),
    ] {
        let nats = Nats::start(settings);
        let with = |who: &str| enter(&format!("nats://{who}@127.0.0.1:{}", nats.port), |_| ());

        with(right).unwrap();
        let refusal = with(wrong).unwrap_err().to_string();
        assert!(refusal.contains("authorization") && !refusal.contains("hunter2"), "{refusal}");
    }
}

#[test]
fn a_credentials_file_opens_a_server_that_has_an_operator() {
    let (operator, [system, account], user) =
        (KeyPair::new_operator(), [(); 2].map(|()| KeyPair::new_account()), KeyPair::new_user());
    let jwt = |issuer: &KeyPair, subject: &KeyPair, claims: Value| {
        let body = json!({ "iss": issuer.public_key(), "sub": subject.public_key(), "nats": claims });
        let signed = [json!({ "typ": "JWT", "alg": "ed25519-nkey" }), body]
            .map(|part| BASE64URL_NOPAD.encode(part.to_string().as_bytes()))
            .join(".");
        format!("{signed}.{}", BASE64URL_NOPAD.encode(&issuer.sign(signed.as_bytes()).unwrap()))
    };
    let limits = json!({ "subs": -1, "conn": -1, "data": -1, "payload": -1, "disk_storage": -1, "streams": -1, "consumer": -1 });
    let nats = Nats::start(&format!(
        "operator: {}\nsystem_account: {system_key}\nresolver: MEMORY\nresolver_preload {{ {system_key}: {}, {}: {} }}",
        jwt(&operator, &operator, json!({ "type": "operator", "version": 2 })),
        jwt(&operator, &system, json!({ "type": "account", "version": 2 })),
        account.public_key(),
        jwt(&operator, &account, json!({ "type": "account", "version": 2, "limits": limits })),
        system_key = system.public_key(),
    ));
    let block = |name, text| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
    let claims = json!({ "type": "user", "version": 2, "subs": -1, "data": -1, "payload": -1 });
    let text =
        block("NATS USER JWT", jwt(&account, &user, claims)) + &block("USER NKEY SEED", user.seed().unwrap());
    let directory = TempDir::new().unwrap();

    for text in [text.clone(), text.replace('\n', "\r\n"), format!("\u{feff}{text}")] {
        enter(&nats.url(), |options| options.credentials = Some(write(&directory, "user.creds", &text)))
            .unwrap();
    }
    assert!(matches!(enter(&nats.url(), |_| ()), Err(Error::Nats(_))));
    let missing =
        enter(&nats.url(), |options| options.credentials = Some(directory.path().join("none.creds")));
    assert!(missing.unwrap_err().to_string().contains("none.creds"));
}

#[test]
fn tls_checks_both_ends_and_is_never_given_up() {
    let directory = TempDir::new().unwrap();
    let [server, client, stranger] = ["server", "client", "stranger"].map(|name| {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        (
            write(&directory, &format!("{name}.pem"), &made.cert.pem()),
            write(&directory, &format!("{name}.key"), &made.signing_key.serialize_pem()),
        )
    });
    let (secured, plain) = (
        Nats::start(&format!(
            "tls {{ cert_file: {:?}, key_file: {:?}, ca_file: {:?}, verify: true }}",
            server.0, server.1, client.0
        )),
        Nats::start(""),
    );
    let with = |nats: &Nats, trusted: &PathBuf, own: &(PathBuf, PathBuf)| {
        enter(&nats.url(), |options| {
            (options.root_certificates, options.client_certificate) =
                (Some(trusted.clone()), Some(own.clone()))
        })
    };

    with(&secured, &server.0, &client).unwrap();
    let as_on_windows = |path: &PathBuf| {
        let text = format!("\u{feff}{}", fs::read_to_string(path).unwrap().replace('\n', "\r\n"));
        write(&directory, &format!("windows-{}", path.file_name().unwrap().display()), &text)
    };
    with(&secured, &as_on_windows(&server.0), &(as_on_windows(&client.0), as_on_windows(&client.1))).unwrap();
    assert!(
        with(&secured, &server.1, &client)
            .unwrap_err()
            .to_string()
            .contains("server.key\": it holds no certificate")
    );
    assert!(with(&secured, &stranger.0, &client).is_err());
    assert!(with(&secured, &server.0, &stranger).is_err());
    assert!(with(&plain, &server.0, &client).is_err());
    assert!(enter(&plain.url().replace("nats:", "tls:"), |_| ()).is_err());
}

#[test]
fn a_name_cannot_widen_a_subject() {
    let nats = Nats::start("");

    for name in ["", "a.b", "*", ">", "a b", "a\r\n"] {
        assert!(
            matches!(enter(&nats.url(), |options| options.name = name.into()), Err(Error::Invalid(_))),
            "{name:?}"
        );
        assert!(matches!(crate::game::connect(&nats).agree(name, b""), Err(Error::Invalid(_))), "{name:?}");
    }
}
