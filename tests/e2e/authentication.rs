//! Which credentials are accepted, on every RPC and tool.

use flotilla_proto::mcp::v1::Access;
use flotilla_proto::{options, path_of};
use flotilla_runtime::{Blueprint, Node, Place, Security};
use prost_reflect::DescriptorPool;
use serde_json::{Value, json};
use tonic::transport::Channel;
use tonic::{Code, Request};

use crate::support::{Home, Issuer, Process, Secured, Topology, eventually, names};

in_both_topologies!(every_rpc_and_tool_refuses_every_bad_credential);

/// Calls the method at `path` with an empty message.
async fn code_of(address: &str, path: &str, header: &'static str, value: &str) -> Code {
    let mut client = tonic::client::Grpc::new(
        Channel::from_shared(format!("http://{address}")).unwrap().connect_lazy(),
    );
    let mut request = Request::new(());
    if !value.is_empty() {
        request.metadata_mut().insert(header, value.parse().unwrap());
    }
    client.ready().await.unwrap();
    let codec = tonic_prost::ProstCodec::<(), ()>::default();
    client
        .server_streaming(request, path.parse().unwrap(), codec)
        .await
        .map_or_else(|it| it.code(), |_| Code::Ok)
}

async fn every_rpc_and_tool_refuses_every_bad_credential(topology: Topology) {
    let secured = Secured::start(topology, "", &["root --admin", "nobody --tool none"]).await;
    let (issuer, grpc) = (&secured.issuer, &secured.fleet.host().grpc);
    let unauthenticated = [
        ("none", String::new()),
        ("a wrong key", "flk_wrong".to_owned()),
        ("expired", issuer.token(json!({"scope": "all", "exp": 1_700_000_000}))),
        ("for another audience", issuer.token(json!({"scope": "all", "aud": "other"}))),
    ];
    let unprivileged = [secured.key(1).to_owned(), issuer.token(json!({"scope": "other"}))];
    let bearer =
        |token: &str| if token.is_empty() { String::new() } else { format!("Bearer {token}") };

    let pool = DescriptorPool::decode(flotilla_proto::DESCRIPTORS).unwrap();
    for method in pool.services().flat_map(|service| service.methods().collect::<Vec<_>>()) {
        let (path, access) = (path_of(&method), options::access(&method));
        assert_ne!(
            options::tool(&method).is_some(),
            access != Access::Unspecified,
            "{path} needs one rule"
        );
        let code_with =
            async |token: &str| code_of(grpc, &path, "authorization", &bearer(token)).await;
        for (what, token) in &unauthenticated {
            assert_eq!(code_with(token).await, Code::Unauthenticated, "{path}, {what}");
        }
        for forged in ["unsealed", "WyJsb2NhbCIsOTk5OTk5OTk5OV0.AAAA"] {
            assert_eq!(
                code_of(grpc, &path, "flotilla-caller", forged).await,
                Code::Unauthenticated,
                "{path}"
            );
        }
        for token in unprivileged.iter().filter(|_| access != Access::AnyCaller) {
            assert_eq!(code_with(token).await, Code::PermissionDenied, "{path}");
        }
        let for_root = code_with(secured.key(0)).await;
        assert_eq!(for_root == Code::PermissionDenied, access == Access::Member, "{path}");
    }

    let tools = names(&secured.holder(0).tools().await.into());
    assert!(tools.len() > 10);
    for name in tools {
        let call = json!({"name": name, "arguments": {}});
        for (what, token) in &unauthenticated {
            let refused = secured.fleet.mcp().with_token(token).post("tools/call", call.clone());
            assert_eq!(refused.send().await.unwrap().status(), 401, "{name}, {what}");
        }
        for token in &unprivileged {
            let answer = secured.fleet.mcp().with_token(token).call(&name, json!({})).await;
            assert_eq!(answer.reason(), "PERMISSION_DENIED", "{name}");
        }
    }
    assert_eq!(secured.holder(1).tools().await, [Value::Null; 0]);
    assert_eq!(code_of(grpc, "/grpc.health.v1.Health/Check", "x", "").await, Code::Ok);
    let reflection = "/grpc.reflection.v1.ServerReflection/ServerReflectionInfo";
    assert_eq!(code_of(grpc, reflection, "x", "").await, Code::Unauthenticated);
    assert_eq!(secured.fleet.adapter.get("/readyz").await.status(), 200);
}

#[tokio::test]
async fn a_new_rpc_is_refused_until_it_has_a_rule() {
    let home = Home::new("");
    let settings = flotilla_auth::Settings {
        policy_file: Some(home.join("flotilla.toml")),
        ..Default::default()
    };
    let guard = flotilla_auth::Guard::new(&settings).unwrap().map(Into::into);
    let members = [("probe".to_owned(), Place::Here)].into();
    let blueprint = Blueprint {
        descriptors: flotilla_probe::DESCRIPTORS,
        members,
        limits: Default::default(),
        exposed: false,
    };
    let node = Node::secured(blueprint, Security { guard, ..Security::default() });
    flotilla_probe::Probe::default().host(&node);

    let mut probe =
        flotilla_probe::proto::probe_service_client::ProbeServiceClient::new(node.channel("probe"));
    assert!(probe.administer(()).await.unwrap_err().message().contains("no access rule"));
    assert_eq!(probe.inspect(()).await.unwrap().get_ref().caller, "local");
}

#[tokio::test]
async fn a_jwt_must_be_the_issuers_and_follows_its_keys() {
    let secured = Secured::start(Topology::OneProcess, "", &[]).await;
    let issuer = &secured.issuer;
    let first = issuer.token(json!({"scp": ["all"]}));
    assert!(secured.fleet.mcp().with_token(&first).tools().await.len() > 10);

    let claims: Value = jsonwebtoken::dangerous::insecure_decode_claims(&first).unwrap();
    let shared_secret = jsonwebtoken::EncodingKey::from_secret(b"anything").unwrap();
    let payload = first.split('.').nth(1).unwrap();
    for bad in [
        Issuer::start().token(json!({"iss": issuer.server.url()})),
        issuer.token(json!({"iss": "https://other.example"})),
        issuer.token(json!({"exp": null})),
        issuer.token(json!({"aud": null})),
        issuer.token(json!({"nbf": 4_000_000_000_u64})),
        jsonwebtoken::encode(&Default::default(), &claims, &shared_secret).unwrap(),
        format!("eyJhbGciOiJub25lIn0.{payload}."),
    ] {
        assert_eq!(secured.http_status(&bad).await, 401, "{bad}");
    }

    issuer.rotate();
    let second = issuer.token(json!({}));
    eventually("the new key counts", async || secured.http_status(&second).await == 200).await;
    assert_eq!(secured.http_status(&first).await, 401);
}

#[tokio::test]
async fn a_refusal_leads_an_oauth_client_to_the_issuer() {
    let secured = Secured::start(Topology::OneProcess, "", &[]).await;
    let refused =
        secured.fleet.mcp().with_token("wrong").post("tools/list", json!({})).send().await.unwrap();
    let challenge = refused.headers()["www-authenticate"].to_str().unwrap();
    assert!(
        challenge.starts_with("Bearer resource_metadata=\"") && challenge.contains("invalid_token")
    );

    let origin = format!("http://{}", secured.fleet.adapter.http);
    let path = challenge.split('"').nth(1).unwrap().strip_prefix(&origin).unwrap();
    let metadata: Value = secured.fleet.adapter.get(path).await.json().await.unwrap();
    assert_eq!(metadata["resource"], secured.fleet.url());
    assert_eq!(metadata["authorization_servers"], json!([secured.issuer.server.url()]));
    assert_eq!(metadata["scopes_supported"], json!(["all"]));
}

#[tokio::test]
async fn a_key_is_revoked_without_a_restart_and_a_broken_policy_changes_nothing() {
    let secured = Secured::start(Topology::OneProcess, "", &["agent"]).await;
    let policy = secured.fleet.home.join("policy.toml");
    assert!(!std::fs::read_to_string(&policy).unwrap().contains(secured.key(0)));

    let replace_with = |text| {
        std::fs::write(policy.with_extension("new"), text).unwrap();
        std::fs::rename(policy.with_extension("new"), &policy).unwrap();
    };
    replace_with("[keys");
    eventually("noticed", async || secured.fleet.adapter.log().contains("last good policy")).await;
    assert_eq!(secured.http_status(secured.key(0)).await, 200);
    replace_with("");
    eventually("revoked", async || secured.http_status(secured.key(0)).await == 401).await;
}

#[tokio::test]
async fn a_start_that_would_be_unsafe_or_useless_is_refused() {
    for (settings, arguments, advice) in [
        ("", &["up", "--listen", "192.0.2.1:0"][..], "auth.allow_unauthenticated"),
        ("", &["up", "--grpc-listen", "192.0.2.1:0"], "auth.policy_file"),
        ("auth.allow_unauthenticated = true", &["up", "--listen", "192.0.2.1:0"], "cannot listen"),
        ("auth.policy_file = 'missing.toml'", &["up"], "cannot use auth.policy_file"),
        ("auth.policy_file = 'empty.toml'", &["serve", "adapter"], "auth.fleet_secret"),
    ] {
        let home = Home::new(settings);
        std::fs::write(home.join("empty.toml"), "").unwrap();
        let refusal = Process::refusal(&mut home.flotilla(arguments)).await;
        assert!(refusal.contains(advice), "{refusal}");
    }
}
