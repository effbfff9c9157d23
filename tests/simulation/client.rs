//! The workload: a person who does all that the routes allow, at any moment.

use stayline::engine::{
    Answer, Caller, Feed, Input, OpenPrompt, Origin, Page, Part, Question, Reach, RequestKey,
    Submission, Task, TaskId,
};

use crate::reader::Reader;
use crate::trace::{Response, Seen, Target};
use crate::world::World;

pub struct Client {
    caller: Caller,
    pub readers: Vec<Reader>,
    messages: u32,
    /// Each message that was sent with a key, and that key.
    keyed: Vec<(String, String)>,
    tasks: Vec<TaskId>,
    /// Every prompt that it was shown, open or not.
    prompts: Vec<OpenPrompt>,
}

impl Client {
    pub fn new() -> Self {
        Self {
            caller: Caller { tenant_id: "shop".into(), actor_id: "ada".into(), roles: vec![] },
            readers: Vec::new(),
            messages: 0,
            keyed: Vec::new(),
            tasks: Vec::new(),
            prompts: Vec::new(),
        }
    }

    pub fn act(&mut self, world: &mut World) {
        match world.rng.u32(..100) {
            0..25 => self.say_something(world),
            25..31 => self.repeat(world),
            31..61 => self.answer_open_prompt(world),
            61..65 => self.answer_old_prompt(world),
            65..72 => self.cancel(world),
            72..75 => self.clear(world),
            75..78 => self.compact(world),
            78..82 => self.follow(world),
            82..86 => self.poll(world),
            86..93 => self.evict(world),
            _ => deploy(world),
        }
    }

    /// Sends a short message that nothing should stop.
    pub fn say_hello(&mut self, world: &mut World) {
        self.submit(world, "<hello>".into(), None);
    }

    fn say_something(&mut self, world: &mut World) {
        self.messages += 1;
        let padding = if world.chance(4) { 2000 } else { world.rng.usize(..25) };
        let text = format!("<message {}>{}", self.messages, " più".repeat(padding));
        let key = world.chance(50).then(|| format!("key {}", self.messages));
        self.keyed.extend(key.clone().map(|key| (text.clone(), key)));
        self.submit(world, text, key);
    }

    fn repeat(&mut self, world: &mut World) {
        let recent = &self.keyed[self.keyed.len().saturating_sub(2)..];
        let Some((mut text, key)) = world.pick(recent) else { return };
        if world.chance(20) {
            self.messages += 1;
            text = format!("<message {}>", self.messages);
        }
        self.submit(world, text, Some(key));
    }

    fn submit(&mut self, world: &mut World, text: String, key: Option<String>) {
        let submission = Submission {
            input: Input { parts: vec![Part::Text(text.clone())], context: None },
            attended: world.chance(90),
            queue: world.chance(50),
            key: key.clone().map(|key| RequestKey { key, fingerprint: text.clone() }),
        };
        let (origin, with_prompts) = (self.origin(world), world.chance(60));
        let mut feed = None;
        let response = world.send(|step| {
            let admitted = step.submit(origin, submission)?;
            feed = Some(step.feed(admitted.task, with_prompts));
            Ok(admitted)
        });
        let task = response.ok().map(|admitted| admitted.task);
        world.see(Seen::Submitted { text, key, response });
        if let (Some(task), Some(feed)) = (task, feed) {
            self.tasks.push(task);
            self.read(world, feed, Some(task), with_prompts);
        }
    }

    fn follow(&mut self, world: &mut World) {
        if let Response::Ok(feed) = world.send(|step| step.follow(None)) {
            self.read(world, feed, None, true);
        }
    }

    fn read(&mut self, world: &mut World, feed: Feed, task: Option<TaskId>, with_prompts: bool) {
        self.readers.push(Reader::begin(world, self.readers.len(), feed, task, with_prompts));
    }

    fn answer_open_prompt(&mut self, world: &mut World) {
        let Response::Ok(open) = world.send(|step| Ok(step.prompts())) else { return };
        for prompt in open {
            self.prompts.push(prompt.clone());
            // The approval is then for a tool that is no longer the one deployed.
            if world.chance(10) {
                deploy(world);
            }
            if world.chance(75) {
                self.answer(world, prompt);
            }
        }
    }

    fn answer_old_prompt(&self, world: &mut World) {
        if let Some(prompt) = world.pick(&self.prompts) {
            self.answer(world, prompt);
        }
    }

    fn answer(&self, world: &mut World, prompt: OpenPrompt) {
        let given = |value: &str| Answer::Given { values: vec![value.into()], text: None };
        let allow = Answer::Allow(Reach::Once);
        let (right, wrong) = match *prompt.question {
            Question::Permission | Question::Approval { .. } => (
                [allow.clone(), allow.clone(), allow, Answer::Allow(Reach::Session), Answer::Deny],
                [given("a"), Answer::Cancelled],
            ),
            Question::Ask { .. } => (
                [given("a"), given("a"), given("b"), given("b"), Answer::Cancelled],
                [given("neither"), allow],
            ),
        };
        let fits = world.chance(88);
        let answer = world.pick(if fits { &right[..] } else { &wrong[..] }).unwrap();
        let response = world.send(|step| step.answer(&self.caller, prompt.id, answer.clone()));
        world.see(Seen::Answered { prompt, answer, fits, response });
    }

    fn cancel(&self, world: &mut World) {
        let task = world.pick(&self.tasks).map_or(Target::Turn, Target::Task);
        let target = world.pick(&[Target::Turn, Target::Turn, Target::Queue, task]).unwrap();
        let sent = world.disk.stored();
        let response = world.send(|step| {
            let tasks = match target {
                Target::Turn => Vec::from_iter(step.running().map(Task::id)),
                Target::Queue => step.queue().map(|(task, _)| task).collect(),
                Target::Task(task) => vec![task],
            };
            tasks.into_iter().for_each(|task| step.cancel(task));
            Ok(())
        });
        if response.ok().is_some() {
            world.see(Seen::Canceled { target, sent });
        }
    }

    fn clear(&self, world: &mut World) {
        let origin = self.origin(world);
        if world.send(|step| step.clear(origin)).ok().is_some() {
            world.see(Seen::Cleared);
        }
    }

    fn compact(&mut self, world: &mut World) {
        let origin = self.origin(world);
        if let Response::Ok(task) = world.send(|step| step.compact(origin)) {
            self.tasks.extend(task);
        }
    }

    fn poll(&self, world: &mut World) {
        let Some(task) = world.pick(&self.tasks) else { return };
        if let Response::Ok(ending) = world.send(|step| Ok(step.task(task)?.ending())) {
            world.see(Seen::Status { task, ending });
        }
    }

    /// Lets a session with no work in flight leave memory, and looks at it before and after.
    pub fn evict(&self, world: &mut World) {
        if !world.object.jobs.is_empty() {
            return;
        }
        let Some(before) = self.look(world).filter(|_| world.object.jobs.is_empty()) else {
            return;
        };
        world.restart();
        if let Some(after) = self.look(world) {
            world.see(Seen::Evicted { before, after });
        }
    }

    fn look(&self, world: &mut World) -> Option<String> {
        let Response::Ok(shown) = world.send(|step| {
            let queue: Vec<_> = step.queue().collect();
            let page = step.history(Page { limit: Some(3), before: None })?;
            let status = (step.is_executing(), queue, step.prompts(), step.context(), page);
            let mut shown = format!("{status:?}");
            for task in self.tasks.iter().rev().take(2) {
                shown += &format!("\n{:?}", step.task(*task)?);
            }
            Ok(shown)
        }) else {
            return None;
        };
        Some(format!("{shown}\n{:?}", world.object.engine.deadline(world.clock.now)))
    }

    fn origin(&self, world: &mut World) -> Origin<'_> {
        let nonce = std::array::from_fn(|_| world.rng.u8(..));
        Origin { caller: &self.caller, session: "default", nonce }
    }
}

fn deploy(world: &mut World) {
    world.agent.change(&mut world.rng);
    world.crash();
}
