//! Which hosts a client believes, and where certificates come from.

use std::fs;

use purview_quic::{Connector, Disconnect, Host, Identity, limits};
use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyPair, KeyUsagePurpose};

use crate::game::{Game, NAME, TOKEN, patient};
use crate::relay::CLEAN;

struct Made {
    certificate: rcgen::Certificate,
    params: CertificateParams,
    key: KeyPair,
}

impl Made {
    fn identity(&self) -> Identity {
        Identity::from_der(&[self.certificate.der()], &self.key.serialize_der()).unwrap()
    }
}

/// A self-signed certificate, unless it has an issuer.
fn make(names: &[&str], issuer: Option<&Made>, change: impl FnOnce(&mut CertificateParams)) -> Made {
    let mut params = CertificateParams::new(Vec::from_iter(names.iter().map(|&name| name.into()))).unwrap();
    change(&mut params);
    let key = KeyPair::generate().unwrap();
    let certificate = match issuer {
        Some(issuer) => params.signed_by(&key, &Issuer::from_params(&issuer.params, &issuer.key)),
        None => params.self_signed(&key),
    };
    Made { certificate: certificate.unwrap(), params, key }
}

/// As `openssl req -x509 -subj /CN=name` makes it.
fn like_openssl(name: &str) -> impl FnOnce(&mut CertificateParams) {
    move |params| {
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
    }
}

/// Whether a client that trusts these gives its token to a host with that certificate.
fn is_believed(host: &Made, trusted: &[&Made]) -> bool {
    let trusted = Vec::from_iter(trusted.iter().map(|made| &made.certificate.der()[..]));
    joins(&host.identity(), &Connector::new(&trusted, patient()).unwrap())
}

fn joins(identity: &Identity, connector: &Connector) -> bool {
    let mut game = Game::new(1, patient());
    game.host = Host::bind("127.0.0.1:0".parse().unwrap(), identity, patient()).unwrap();
    let player = game.connect_with(connector, NAME, TOKEN, CLEAN);
    game.until("it is in or out", |game| game.players[player].joined || game.players[player].ended.is_some());
    assert!(matches!(game.players[player].ended, None | Some(Disconnect::Handshake(_))));
    !game.tokens.is_empty()
}

#[test]
fn a_trusted_host_cannot_vouch_for_another() {
    let own = make(&[NAME], None, |_| {});
    for other in [
        make(&["a.test"], None, |_| {}),
        make(&["a.test"], None, |params| params.serial_number = Some(vec![1; 22].into())),
        make(&[], None, like_openssl("*.a.test")),
        make(&["a.test"], None, like_openssl("a")),
        make(&[], None, like_openssl("a.test")),
    ] {
        let forged = make(&[NAME], Some(&other), |_| {});

        assert!(!is_believed(&forged, &[&other, &own]));
        assert!(!is_believed(&other, &[&other, &own]));
        assert!(is_believed(&own, &[&other, &own]));
    }
}

#[test]
fn a_stranger_is_no_authority_whatever_its_certificate_says() {
    let stranger = make(&[NAME], None, |params| {
        like_openssl("a")(params);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    });
    let connector = Connector::from_host_certificates(&[stranger.certificate.der()], patient()).unwrap();

    assert!(joins(&stranger.identity(), &connector));
    assert!(!joins(&make(&[NAME], Some(&stranger), |_| {}).identity(), &connector));
}

#[test]
fn any_of_many_trusted_hosts_is_believed() {
    let all = Vec::from_iter((0..120).map(|_| make(&[NAME], None, |_| {})));

    assert!([0, 100, 119].into_iter().all(|index| is_believed(&all[index], &Vec::from_iter(&all))));
}

#[test]
fn a_certificate_from_openssl_is_believed_while_it_is_valid() {
    for names in [&[NAME][..], &[]] {
        let made = make(names, None, like_openssl(NAME));
        assert!(is_believed(&made, &[&made]));
    }
    let expired = make(&[NAME], None, |params| params.not_after = rcgen::date_time_ymd(2001, 1, 1));
    let early = make(&[NAME], None, |params| params.not_before = rcgen::date_time_ymd(3001, 1, 1));
    assert!(!is_believed(&expired, &[&expired]) && !is_believed(&early, &[&early]));
}

#[test]
fn an_authority_vouches_for_the_names_that_it_has_signed() {
    let with_key_usage = |params: &mut CertificateParams| {
        like_openssl("ca.test")(params);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    };
    for authority in [make(&[], None, like_openssl("Our Studio")), make(&["ca.test"], None, with_key_usage)] {
        assert!(is_believed(&make(&[NAME], Some(&authority), |_| {}), &[&authority]));
        assert!(!is_believed(&make(&["a.test"], Some(&authority), |_| {}), &[&authority]));
        assert!(!is_believed(&make(&[NAME], None, |_| {}), &[&authority]));
    }
}

#[test]
fn pem_files_are_read_as_people_save_them() {
    let authority = make(&[], None, like_openssl("Our Studio"));
    let (host, folder) = (make(&[NAME], Some(&authority), |_| {}), tempfile::tempdir().unwrap());
    let (both, trusted) = (folder.path().join("host.pem"), folder.path().join("ca.pem"));
    let ways: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("subject=CN = localhost\n\n{}", text.trim_end()).into(),
    ];
    for save in ways {
        fs::write(&both, save(&(host.certificate.pem() + &host.key.serialize_pem()))).unwrap();
        fs::write(&trusted, save(&authority.certificate.pem())).unwrap();

        let (identity, connector) =
            (Identity::from_pem_files(&both, &both), Connector::from_pem_file(&trusted, patient()));

        assert!(joins(&identity.unwrap(), &connector.unwrap()));
    }
}

#[test]
fn a_bad_pem_file_is_an_error_that_names_it_and_the_cause() {
    let (made, folder) = (make(&[NAME], None, |_| {}), tempfile::tempdir().unwrap());
    let (pem, path) = (made.certificate.pem(), folder.path().join("host.pem"));
    let error = || Identity::from_pem_files(&path, &path).unwrap_err().to_string();
    assert!(error().contains("host.pem"), "{}", error());

    for (contents, cause) in [
        (made.certificate.der().to_vec(), "no certificate"),
        (pem.clone().into(), "no unencrypted private key"),
        (pem[..200].into(), "cut off"),
        (vec![b' '; limits::PEM_BYTES + 1], "limit"),
    ] {
        fs::write(&path, contents).unwrap();

        assert!(error().contains("host.pem") && error().contains(cause), "{}", error());
    }
}
