use flotilla_search::{Document, Embedding, Hit, Index, Mode, Results};

fn index(documents: &[(&str, &[f32])]) -> Index {
    Index::new(
        documents
            .iter()
            .map(|&(text, values)| Document { text, embedding: Embedding::new(values) }),
    )
}

fn mail() -> Index {
    index(&[
        ("delete a file", &[-1.0, 0.0]),
        ("post a letter", &[1.0, 0.0]),
        ("send mail", &[3.0, 4.0]),
    ])
}

fn search(index: &Index, filter: impl FnMut(&Hit) -> bool, limit: usize) -> Results {
    index.search("mail", Embedding::new(&[1.0, 0.0]).as_ref(), filter, limit)
}

fn positions(results: &Results) -> Vec<usize> {
    results.hits.iter().map(|hit| hit.position).collect()
}

#[test]
fn ranks_by_the_fused_score_and_reports_the_cosine() {
    let results = search(&mail(), |_| true, 10);
    assert_eq!((results.mode, results.total), (Mode::Hybrid, 3));
    assert_eq!(positions(&results), [2, 1, 0]);

    let expected = [(0.7 * 0.8 + 0.3, 0.6), (0.7, 1.0), (0.0, -1.0)];
    for (hit, (score, cosine)) in results.hits.iter().zip(expected) {
        assert!((hit.score - score).abs() < 1e-6, "{hit:?}");
        assert_eq!(hit.similarity, Some(cosine));
    }
}

#[test]
fn filters_before_it_cuts() {
    let close = search(&mail(), |hit| hit.reaches(0.9), 1);
    assert_eq!((positions(&close), close.total), (vec![1], 1));

    let others = search(&mail(), |hit| hit.position != 2, 1);
    assert_eq!((positions(&others), others.total), (vec![1], 2));
}

#[test]
fn is_lexical_unless_everything_is_embedded_alike() {
    let unfinished = index(&[("letter", &[1.0, 0.0]), ("file", &[]), ("mail", &[1.0, 0.0])]);
    let mixed = index(&[("letter", &[1.0, 0.0]), ("file", &[1.0]), ("mail", &[1.0, 0.0])]);
    assert!(mail().is_embedded() && !unfinished.is_embedded());

    for results in [
        search(&unfinished, |hit| hit.reaches(0.9), 10),
        search(&mixed, |_| true, 10),
        mail().search("mail", None, |_| true, 10),
    ] {
        assert_eq!((results.mode, results.total), (Mode::Lexical, 1));
        assert_eq!(positions(&results), [2]);
        assert_eq!(results.hits[0].similarity, None);
    }
}

#[test]
fn equals_keep_their_order() {
    let twins = index(&[("mail", &[1.0, 1.0][..]); 100]);
    assert_eq!(positions(&search(&twins, |_| true, 4)), [0, 1, 2, 3]);
}

#[test]
fn asking_for_nothing_or_among_nothing_is_fine() {
    let counted = search(&mail(), |_| true, 0);
    assert_eq!((counted.hits.len(), counted.total), (0, 3));
    assert_eq!(search(&index(&[]), |_| true, 10).total, 0);
    assert_eq!(mail().search("", None, |_| true, 10).total, 0);
}
