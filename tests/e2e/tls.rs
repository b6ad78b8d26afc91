//! TLS on both listeners, between members, and to upstreams.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

use crate::real_clients::succeed;
use crate::support::{ANALYZE, Home, Process, shop};

/// Writes a private authority's certificate, and one for loopback that it has signed.
fn write_certificates(home: &Home) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(rcgen::DnType::CommonName, "authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let cert = CertificateParams::new(["127.0.0.1".to_owned()])
        .unwrap()
        .signed_by(&key, &authority)
        .unwrap();
    let saved_on_windows = format!("\u{feff}{}", authority.pem().replace('\n', "\r\n"));
    for (name, pem) in
        [("ca.pem", saved_on_windows), ("cert.pem", cert.pem()), ("key.pem", key.serialize_pem())]
    {
        std::fs::write(home.join(name), pem).unwrap();
    }
}

#[tokio::test]
async fn a_private_authority_secures_every_hop() {
    let home =
        Home::new("[tls]\ncert = 'cert.pem'\nkey = 'key.pem'\nca = 'ca.pem'\nclient_ca = 'ca.pem'");
    write_certificates(&home);
    let analyzer = Process::start(&mut home.flotilla(&["serve", "analyzer"])).await;
    let grpc = format!("https://{}", analyzer.grpc);
    let adapter = Process::start(
        home.flotilla(&["serve", "adapter"]).env("FLOTILLA_ENDPOINTS__ANALYZER", &grpc),
    )
    .await;
    let mcp = format!("{}/mcp", adapter.http);
    assert!(mcp.starts_with("https://"));

    // A client that never shakes hands must not hold up the next.
    let _silent =
        std::net::TcpStream::connect(adapter.http.trim_start_matches("https://")).unwrap();
    let call = |server: &str, settings: &str| {
        std::fs::write(home.join("client.toml"), settings).unwrap();
        home.flotilla(&[
            "call",
            ANALYZE,
            &shop().to_string(),
            "--server",
            server,
            "--config",
            "client.toml",
        ])
    };
    assert!(succeed(&mut call(&mcp, "tls.ca = 'ca.pem'")).await.0.contains("TotalUsages"));
    assert!(Process::refusal(&mut call(&mcp, "")).await.contains("cannot reach"));
    assert!(Process::refusal(&mut call(&grpc, "tls.ca = 'ca.pem'")).await.contains("cannot reach"));

    for (kind, address, tool) in [("--url", &mcp, "m"), ("--grpc", &grpc, "g")] {
        succeed(&mut home.flotilla(&["upstream", "add", tool, kind, address])).await;
        let relayed =
            serde_json::json!({"tool_name": format!("{tool}:{ANALYZE}"), "arguments": shop()});
        assert!(
            succeed(&mut home.flotilla(&["call", "call_tool", &relayed.to_string()]))
                .await
                .0
                .contains("TotalUsages")
        );
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_used_is_named() {
    for (settings, problem) in [
        ("tls.cert = 'cert.pem'", "together with tls.key"),
        ("tls.ca = 'key.pem'", "holds no PEM certificate"),
        ("tls = { cert = 'ca.pem', key = 'key.pem' }", "tls.key: "),
    ] {
        let home = Home::new(settings);
        write_certificates(&home);
        let refusal = Process::refusal(&mut home.flotilla(&["up"])).await;
        assert!(refusal.contains(problem), "{refusal}");
    }
}
