//! Steps, cancellation, and the errors that come before any step.

use std::path::Path;

use flotilla_analyzer_core::{Error, Roots, Step, analyze_project};

use crate::support::{APP, Folder, Recorder};

/// Every third file logs, so steps come from both the scan and the analysis.
fn project_of(files: usize) -> Folder {
    let folder = Folder::with_project("");
    for number in 0..files {
        let path = format!("app/F{number}.cs");
        if number % 3 == 0 { folder.write_logging(&path) } else { folder.write(&path, "") }
    }
    folder
}

fn steps_for(files: usize) -> Vec<Step> {
    let (folder, recorder) = (project_of(files), Recorder::default());
    analyze_project(&folder.path(APP), &Roots::anywhere(), &recorder).unwrap();
    recorder.steps()
}

#[test]
fn no_files_give_no_steps() {
    assert_eq!(steps_for(0), []);
}

#[test]
fn up_to_a_hundred_files_give_every_step() {
    for total in [1, 10, 100] {
        let steps = steps_for(total);
        let counts: Vec<_> = steps.iter().map(|step| (step.done, step.total)).collect();
        assert_eq!(counts, (0..=total).map(|done| (done, total)).collect::<Vec<_>>());

        assert_eq!(steps[0].message.as_deref(), Some("Starting analysis"));
        assert_eq!(steps[total].message, None);
        for message in steps[1..total].iter().map(|step| step.message.as_deref().unwrap()) {
            assert!(message.starts_with("Analyzing F") && message.ends_with(".cs"), "{message}");
        }
    }
}

#[test]
fn more_files_give_a_step_for_each_percent() {
    for total in [101, 257] {
        let steps = steps_for(total);
        assert_eq!(steps.len(), 101);
        assert!(steps.is_sorted_by(|earlier, later| earlier.done < later.done));
        assert_eq!(steps[100], Step { done: total, total, message: None });
    }
}

#[test]
fn cancelling_stops_the_work_in_every_phase() {
    let folder = project_of(90);
    for steps in [0, 5, 65] {
        let recorder = Recorder::cancelling_after(steps);
        let result = analyze_project(&folder.path(APP), &Roots::anywhere(), &recorder);
        assert!(matches!(result, Err(Error::Cancelled)));
        // Each worker may finish the file that it has begun.
        assert!(recorder.steps().len() <= steps + 8);
    }
}

#[test]
fn a_bad_path_says_which_rule_failed_and_gives_no_step() {
    let folder = Folder::new();
    folder.write("Folder.csproj/inside.txt", "");
    folder.write("Cut.csproj", "<Project>");
    folder.write("Other.CSPROJ", "<html/>");
    let cases = [
        (Path::new("App.csproj").to_owned(), "must be absolute"),
        (folder.path("App.sln"), "must name a .csproj file"),
        (folder.path("Gone.csproj"), "not found"),
        (folder.path("Folder.csproj"), "is not a file"),
        (folder.path("Cut.csproj"), "not well-formed XML"),
        (folder.path("Other.CSPROJ"), "root element is not <Project>"),
    ];
    for (path, rule) in cases {
        let recorder = Recorder::default();
        let error = analyze_project(&path, &Roots::anywhere(), &recorder).unwrap_err();
        assert!(error.to_string().contains(rule), "{error}");
        assert_eq!(recorder.steps(), []);
    }
}

#[test]
fn analyses_can_run_side_by_side() {
    let folder = project_of(30);
    let alone = folder.analyze();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(folder.analyze(), alone));
        }
    });
}
