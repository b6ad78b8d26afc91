//! How much each line of a build matters. Failures radiate to the lines around them, and what
//! has been said before counts for less each time.

use std::ops::Range;

use foldhash::{HashMap, HashMapExt, HashSet, HashSetExt};

use super::BuildLog;
use super::signals::{Signal, is_foreign};
use crate::query::Query;
use crate::template::write_template;

/// How many lines around a failure may explain it.
const LINES_BEFORE: usize = 10;
const LINES_AFTER: usize = 24;

pub struct Importance {
    pub scores: Vec<f32>,
    /// For the first line of a kind of failure or warning, how many more there are.
    pub similar: HashMap<usize, usize>,
}

impl Importance {
    pub fn of(log: &BuildLog, query: &Query) -> Self {
        let steps = failed_steps(&log.lines);
        let (own, similar) = own_weights(log, &steps, query);
        let mut scores = own.clone();
        for (index, &weight) in own.iter().enumerate().filter(|(_, weight)| **weight > 0.15) {
            let step = step_of(&steps, index).unwrap_or(0..own.len());
            let before = (step.start.max(index.saturating_sub(LINES_BEFORE))..index).rev();
            let after = index + 1..step.end.min(index + 1 + LINES_AFTER);
            // An error is explained by what follows it, and a verdict by what came before.
            let onward = if log.signals[index] == Signal::Verdict { 0.3 } else { 0.75 };
            radiate(log, before, weight.min(1.0) * 0.62, 0.84, &own, &mut scores);
            radiate(log, after, weight.min(1.0) * onward, 0.88, &own, &mut scores);
        }
        credit_commands(log, &own, &mut scores);
        credit_ends(log, steps.last().map_or(own.len(), |step| step.end), &mut scores);
        discount_repeats(log, &mut scores);
        Self { scores, similar }
    }
}

/// Where the runner marks errors, the steps that they ended. What follows is only cleaning up.
fn failed_steps(lines: &[&str]) -> Vec<Range<usize>> {
    let mut steps: Vec<Range<usize>> = Vec::new();
    let mut start = 0;
    for (index, line) in lines.iter().enumerate() {
        if line.starts_with("##[group]Run ") || line.starts_with("##[section]Starting") {
            start = index;
        } else if line.starts_with("##[error]") {
            steps.pop_if(|step| step.start == start);
            steps.push(start..index + 1);
        }
    }
    steps
}

fn step_of(steps: &[Range<usize>], index: usize) -> Option<Range<usize>> {
    let next = steps.partition_point(|step| step.end <= index);
    steps.get(next).filter(|step| step.contains(&index)).cloned()
}

fn own_weights(
    log: &BuildLog,
    steps: &[Range<usize>],
    query: &Query,
) -> (Vec<f32>, HashMap<usize, usize>) {
    let relevance = query.topic.scores(log.lines.iter().copied());
    let last_bad = log.signals.iter().rposition(|signal| signal.is_bad());
    let mut repeats = Repeats::default();
    let (mut is_script, mut verdicts) = (false, Vec::new());
    let mut weights = Vec::with_capacity(log.lines.len());
    for (index, (&line, &signal)) in log.lines.iter().zip(&log.signals).enumerate() {
        is_script = (is_script || line.starts_with("##[group]Run ")) && line != "##[endgroup]";
        let mut weight = match signal {
            // The runner echoes a script with all that it might have said.
            Signal::Verdict | Signal::Failure if is_script => 0.45,
            Signal::Suspect if is_script => 0.1,
            Signal::Verdict => {
                verdicts.push(index);
                1.1
            }
            Signal::Failure => 1.0,
            Signal::Suspect => 0.3,
            Signal::Success if last_bad.is_none() => 0.5,
            Signal::Warning if last_bad.is_none() => 0.45,
            Signal::Success | Signal::Warning => 0.1,
            _ => 0.0,
        };
        if weight > 0.0 {
            let is_aside = !steps.is_empty() && step_of(steps, index).is_none();
            // What a build survived for long is less likely to be what ended it.
            let distance = last_bad.map_or(0, |last| last.abs_diff(index)) as f32;
            let nearness = 0.65 + 0.35 / (1.0 + distance / 200.0);
            // A closing report lists what failed, and its first entry stands for the rest.
            let bad = |at: usize| log.signals.get(at) == Some(&Signal::Failure);
            let heads_list = !bad(index.wrapping_sub(1)) && (index..index + 3).all(bad);
            let novelty = repeats.novelty(index, line);
            let novelty = if heads_list { novelty.sqrt() } else { novelty };
            weight *= novelty * nearness * if is_aside { 0.2 } else { 1.0 };
        }
        let is_named = query.find_identifier(line).is_some();
        let asked = 0.6 * relevance[index].powi(2) + 0.7 * f32::from(is_named);
        weights.push(weight + asked * if signal == Signal::Routine { 0.6 } else { 1.0 });
    }
    // What many things fail with is likely the cause.
    for (&first, &others) in &repeats.similar {
        weights[first] *= 1.0 + 0.08 * (others as f32).ln();
    }
    // Even the smallest summary must say how the run ended.
    let verdicts = verdicts.into_iter().rev();
    let in_step = |index: &usize| steps.last().is_none_or(|step| *index < step.end);
    for (place, index) in verdicts.filter(in_step).take(2).enumerate() {
        weights[index] = weights[index].max(if place == 0 { 3.0 } else { 0.9 });
    }
    (weights, repeats.similar)
}

/// Remembers what has been said.
#[derive(Default)]
struct Repeats {
    template: String,
    /// By template: the first line, and how many there have been.
    kinds: HashMap<String, (usize, usize)>,
    /// By the first or the last words of a template: how many templates there have been.
    families: HashMap<String, usize>,
    similar: HashMap<usize, usize>,
}

impl Repeats {
    /// 1 for something new, and towards 0 for more of the same.
    fn novelty(&mut self, index: usize, line: &str) -> f32 {
        write_template(line, &mut self.template);
        if let Some((first, count)) = self.kinds.get_mut(&self.template) {
            *self.similar.entry(*first).or_default() += 1;
            *count += 1;
            return 0.5 / *count as f32;
        }
        self.kinds.insert(self.template.clone(), (index, 1));
        let words = self.template.split(' ').filter(|word| word.len() > 1);
        // A marker such as `____` or `FAILED` starts the entries of one list.
        let marker = words
            .clone()
            .next()
            .filter(|word| !word.contains(char::is_lowercase) && *word != "ERROR");
        let start = marker
            .map_or_else(|| words.clone().take(3).collect(), |word| word.chars().take(3).collect());
        let ends = [start, words.rev().take(6).collect::<String>() + "$"];
        let siblings = ends.map(|end| {
            let siblings = self.families.entry(end).or_default();
            *siblings += 1;
            *siblings
        });
        (siblings[0].max(siblings[1]) as f32).powf(-0.5)
    }
}

/// Passes `weight` along `path`, fading with each line that has something to say.
fn radiate(
    log: &BuildLog,
    path: impl Iterator<Item = usize>,
    mut weight: f32,
    fading: f32,
    own: &[f32],
    scores: &mut [f32],
) {
    let mut frames = 0;
    for index in path {
        let line = log.lines[index];
        let (share, fade) = match log.signals[index] {
            _ if !line.contains(char::is_alphanumeric) => (0.45, 0.98),
            Signal::Routine | Signal::Success => (0.15, 0.4),
            // Another failure speaks for itself, and a repeated one not at all.
            Signal::Failure | Signal::Verdict if own[index] < weight => (0.5, 0.6),
            Signal::Warning => (0.4, 0.7),
            Signal::Frame => {
                frames += 1;
                let is_first = frames <= 3;
                match is_foreign(line) {
                    true => (if is_first { 0.9 } else { 0.35 }, 0.95),
                    false => (if is_first { 1.25 } else { 0.8 }, 0.93),
                }
            }
            Signal::Suspect => (1.2, fading),
            // Long lines are the commands of compilers.
            _ if line.len() > 400 => (0.35, fading),
            _ => (1.0, fading),
        };
        scores[index] = scores[index].max(weight * share);
        weight *= fade;
    }
}

/// The commands that were running when something failed.
fn credit_commands(log: &BuildLog, own: &[f32], scores: &mut [f32]) {
    let (mut step, mut command) = (None, None);
    for (index, (line, signal)) in log.lines.iter().zip(&log.signals).enumerate() {
        match signal {
            Signal::Command if line.starts_with("##") => (step, command) = (Some(index), None),
            Signal::Command => command = Some(index),
            Signal::Failure | Signal::Verdict => {
                for &running in step.iter().chain(&command) {
                    scores[running] = scores[running].max(0.7 * own[index].min(1.0));
                }
            }
            _ => {}
        }
    }
}

/// With room to spare, how the run began and how it ended.
fn credit_ends(log: &BuildLog, end: usize, scores: &mut [f32]) {
    // Without a verdict this may be no build at all, and its start matters as much as its end.
    let opening = if log.signals.contains(&Signal::Verdict) { 0.1 } else { 0.4 };
    for (index, score) in scores[..end].iter_mut().enumerate() {
        let closing = 0.6 / (1.0 + (end - 1 - index) as f32 / 2.0);
        let routine = if log.signals[index] == Signal::Routine { 0.3 } else { 1.0 };
        *score = score.max(routine * closing.max(opening / (1.0 + index as f32 / 2.0)));
    }
}

/// Tools print a failure again in their closing report: its best copy is enough.
fn discount_repeats(log: &BuildLog, scores: &mut [f32]) {
    let mut best = HashMap::<&str, usize>::new();
    let mut repeated = HashSet::new();
    for (index, line) in log.lines.iter().map(|line| line.trim()).enumerate() {
        if line.is_empty() {
            scores[index] = 0.0;
        } else if scores[index] > 0.05 && line.len() > 8 {
            let kept = best.entry(line).or_insert(index);
            if *kept != index {
                let is_better = scores[index] > 1.2 * scores[*kept];
                repeated.insert(if is_better { std::mem::replace(kept, index) } else { index });
            }
        }
    }
    repeated.into_iter().for_each(|index| scores[index] *= 0.2);
}
