#include "tests/simulation/transactions/model.h"

#include <deque>
#include <random>
#include <unordered_set>

#include "tests/simulation/transactions/world.h"

namespace dogear::testing {

namespace {

constexpr Handle reader = 0;
constexpr Handle timer = 1;

class Model {
 public:
  // A step changes nothing and gives false unless it is possible. `who` is a producer or an asker.
  struct Step {
    const char* name;
    bool (Model::*take)(Handle who);
    Handle who = 0;
  };

  explicit Model(const Bounds& bounds);

  World world;
  std::vector<Step> steps;
  Verdict verdict;

  bool take(const Step& step) { return (this->*step.take)(step.who); }
  bool failed() const { return !verdict.violation.empty(); }

 private:
  Handle number_a_commit() {
    const auto number = static_cast<Handle>(world.stagings + world.plain_commits);
    Commits complete = world.known.acknowledged;
    for (const Producer& producer : world.producers) {
      if (producer.late_witness != 0)
        complete &= static_cast<Commits>(~only(rules_.value(producer.late_witness).offset));
    }
    world.known.replaces[number] = complete;
    return number;
  }

  bool commit_plainly(Handle /*who*/) {
    if (world.plain_commits == bounds_.plain_commits) return false;
    ++world.plain_commits;
    const Handle number = number_a_commit();
    world.dogear = rules_.commit(world.dogear, number, world.generation);
    ClientKnowledge& known = world.known;
    for (Commits* set : {&known.acknowledged, &known.committed, &known.plain, &known.binding}) *set |= only(number);
    return true;
  }

  bool rebalance(Handle /*who*/) {
    if (world.generation > bounds_.rebalances) return false;
    world.dogear = rules_.rebalance(world.dogear, ++world.generation);
    for (const Producer& producer : world.producers) world.known.binding |= producer.staged;
    return true;
  }

  bool relay(Handle who, Handle number, Handle generation) {
    const auto [state, witness] = rules_.begin_witness(world.dogear, who, number, generation);
    if (witness == 0) return false;
    world.dogear = state;
    Producer& producer = world.producers[who];
    if (witness == Rules::fenced) return enter(producer, Producer::must_abort);
    producer.phase = Producer::relayed;
    producer.number = number;
    producer.generation = generation;
    producer.witness = witness;
    world.askers[reader].quiet = 0;
    if (bounds_.mistake == Mistake::mark_before_success)
      world.dogear = rules_.mark_pending(world.dogear, witness, generation).state;
    return true;
  }

  static bool enter(Producer& producer, Producer::Phase phase) {
    producer.phase = phase;
    producer.witness = 0;
    if (phase != Producer::must_retry) producer.number = producer.generation = 0;
    return true;
  }

  bool stage(Handle who) {
    Producer& producer = world.producers[who];
    if (world.stagings == bounds_.stagings || (who == 1 && world.stagings == 0)) return false;  // they are alike
    if (producer.phase != Producer::idle && producer.phase != Producer::may_commit) return false;
    if (!relay(who, static_cast<Handle>(world.stagings + world.plain_commits + 1), world.generation)) return false;
    ++world.stagings;
    producer.staged |= only(number_a_commit());
    return true;
  }

  bool retry(Handle who) {
    const Producer& producer = world.producers[who];
    return producer.phase == Producer::must_retry && relay(who, producer.number, producer.generation);
  }

  bool land(Handle who) {
    Producer& producer = world.producers[who];
    if (producer.phase != Producer::relayed) return false;
    world.broker.append(who, producer.witness);
    producer.phase = Producer::landed;
    return true;
  }

  // Whether dogear accepts the offset, now that the broker has.
  bool mark(const Producer& producer) {
    const bool unchecked = bounds_.mistake == Mistake::no_second_member_check;
    const auto [state, refusal] =
        rules_.mark_pending(world.dogear, producer.witness, unchecked ? Rules::no_member : producer.generation);
    world.dogear = rules_.end_witness(bounds_.mistake == Mistake::mark_before_success ? world.dogear : state);
    return refusal == 0;
  }

  bool answer(Handle who) {
    Producer& producer = world.producers[who];
    if (producer.phase != Producer::landed && producer.phase != Producer::timed_out) return false;
    const bool accepted = mark(producer);
    if (producer.phase == Producer::timed_out) return enter(producer, Producer::idle);
    if (!accepted) return enter(producer, Producer::must_abort);
    world.known.acknowledged |= only(producer.number);
    world.known.binding |= only(producer.number);
    return enter(producer, Producer::may_commit);
  }

  bool answer_unheard(Handle who) {
    Producer& producer = world.producers[who];
    if (producer.phase != Producer::landed || world.lost_answers == bounds_.lost_answers) return false;
    ++world.lost_answers;
    mark(producer);
    return enter(producer, Producer::must_retry);
  }

  static bool in_flight(const Producer& producer) { return producer.witness != 0; }

  static void abandon(Producer& producer) {
    if (producer.phase == Producer::relayed) producer.late_witness = producer.witness;
    enter(producer, producer.phase == Producer::timed_out ? Producer::idle : Producer::must_retry);
  }

  bool disconnect(Handle who) {
    if (!in_flight(world.producers[who]) || world.lost_answers == bounds_.lost_answers) return false;
    ++world.lost_answers;
    world.dogear = rules_.end_witness(world.dogear);
    abandon(world.producers[who]);
    return true;
  }

  bool land_stray(Handle who) {
    Producer& producer = world.producers[who];
    if (producer.late_witness == 0 || producer.phase == Producer::timed_out) return false;
    // Under V1, an idle producer may have begun a transaction that is about the group's other partitions.
    if (producer.phase == Producer::idle) producer.phase = Producer::may_commit;
    ClientKnowledge& known = world.known;
    const Commits late_witness = only(rules_.value(producer.late_witness).offset);
    if ((producer.staged & late_witness) == 0) {
      producer.riders |= late_witness;
      known.acknowledged &= static_cast<Commits>(~late_witness);  // no client can tell when it has landed
      // Nobody is owed an aborted offset that comes back this way.
      const auto kept = static_cast<Commits>(known.committed | ~late_witness);
      for (Commits* set : {&known.binding, &world.askers[reader].owed}) *set &= kept;
    }
    world.broker.append(who, std::exchange(producer.late_witness, 0));
    world.askers[reader].quiet = 0;
    // It hides whatever was appended before it, on Kafka too. dogear cannot know whether that came after a plain
    // commit, and keeps the plain one.
    for (Commits& replaced : known.replaces) replaced &= static_cast<Commits>(~known.plain | only(0));
    known.landed_late = 1;
    return true;
  }

  void end_transaction(Handle who) {
    Producer& producer = world.producers[who];
    world.broker.drop(who);
    world.known.passed_over &= static_cast<Commits>(~producer.staged);
    producer.staged = producer.riders = 0;
    if (!bounds_.protocol_v1) producer.late_witness = 0;
  }

  bool commit(Handle who) {
    Producer& producer = world.producers[who];
    if (producer.phase != Producer::may_commit) return false;
    if ((world.known.passed_over & producer.staged) != 0) verdict.violation = "a stable read passed over a commit";
    world.known.committed |= producer.staged | producer.riders;
    world.broker.commit(who);
    end_transaction(who);
    return enter(producer, Producer::idle);
  }

  // By the producer, by its successor, or by the broker when time is up.
  bool abort(Handle who) {
    Producer& producer = world.producers[who];
    const Producer::Phase phase = producer.phase;
    if (phase == Producer::idle || phase == Producer::relayed || phase == Producer::timed_out) return false;
    // Nothing that follows can tell how far an aborted commit had come.
    for (int number = 0; number < max_commits && !bounds_.protocol_v1; ++number) {
      if ((producer.staged & only(number)) != 0) forget(number);
    }
    end_transaction(who);
    if (phase != Producer::landed) return enter(producer, Producer::idle);
    producer.phase = Producer::timed_out;
    return true;
  }

  void forget(int number) {
    ClientKnowledge& known = world.known;
    const auto others = static_cast<Commits>(~only(number));
    known.replaces[number] = 0;
    for (Commits& replaced : known.replaces) replaced &= others;
    for (Commits* set : {&known.acknowledged, &known.binding, &world.askers[reader].owed}) *set &= others;
  }

  void pending_query(Handle who) {
    Asker& asker = world.askers[who];
    asker.query = rules_.pending_query(world.dogear);
    asker.answer = 0;
    asker.phase = asker.query != 0 ? Asker::asked : Asker::resolved;
  }

  bool begin_read(Handle loose) {
    Asker& asker = world.askers[reader];
    if (asker.phase != Asker::idle) return false;
    asker.loose = loose;
    asker.owed = loose != 0 ? world.known.committed : world.known.binding;
    asker.quiet = world.producers[0].phase == Producer::idle && world.producers[1].phase == Producer::idle ? 1 : 0;
    pending_query(reader);
    return true;
  }

  bool ring_timer(Handle /*who*/) {
    if (world.askers[timer].phase != Asker::idle || rules_.pending_query(world.dogear) == 0) return false;
    pending_query(timer);
    return true;
  }

  bool answer_query(Handle who) {
    Asker& asker = world.askers[who];
    if (asker.phase != Asker::asked) return false;
    asker.answer = world.broker.fetch(asker.stability());
    asker.phase = Asker::answered;
    return true;
  }

  bool resolve(Handle who) {
    Asker& asker = world.askers[who];
    if (asker.phase != Asker::answered) return false;
    const auto [state, usable] = rules_.resolve(world.dogear, asker.query, asker.answer, asker.stability());
    world.dogear = state;
    if (who == timer) {
      asker = {};
    } else if (usable != 0) {
      asker = {Asker::resolved, asker.loose, 0, 0, asker.owed, asker.quiet};
    } else {
      pending_query(who);
    }
    return true;
  }

  bool read(Handle /*who*/) {
    if (world.askers[reader].phase != Asker::resolved) return false;
    const Asker asker = std::exchange(world.askers[reader], {});
    const Handle found = rules_.fetch(world.dogear, asker.stability());
    if (found != Rules::unstable) {
      judge(asker, rules_.value(found));
    } else if (asker.quiet != 0) {
      verdict.violation = "a read waits though no transaction is open";
    }
    return true;
  }

  void judge(const Asker& asker, const Value& value) {
    ClientKnowledge& known = world.known;
    const Commits given = only(value.offset);
    if (value != Value::of_commit(static_cast<Handle>(value.offset))) verdict.violation = "a read gave other metadata";
    if ((known.committed & given) == 0) verdict.violation = "a read gave an offset that was not committed";
    // Only a stable answer says what a late witness has hidden.
    if (asker.loose != 0 && known.landed_late != 0) return;
    for (int number = 0; number < max_commits; ++number) {
      if ((asker.owed & known.committed & only(number)) != 0 && (known.replaces[number] & given) != 0)
        verdict.violation = "a read missed a commit";
    }
    if (asker.loose != 0) return;
    for (const Producer& producer : world.producers) known.passed_over |= asker.owed & producer.staged;
    verdict.reads_of_transactions += (known.plain & given) == 0 ? 1 : 0;
  }

  bool advance_mirror(Handle /*who*/) {
    Mirror& mirror = world.mirror;
    if (mirror.phase == Mirror::idle) {
      // The mirror uses no read that a late write could still have overtaken.
      if (rules_.wait_out_late_writes(world.dogear) != world.dogear) return false;
      mirror = {Mirror::has_read, world.broker.committed};
    } else if (mirror.phase == Mirror::has_read) {
      const auto [state, write] = rules_.plan_mirror(world.dogear, mirror.value);
      if (write == Rules::conflict) verdict.violation = "the mirror saw a conflict";
      world.dogear = state;
      mirror = {write != 0 ? Mirror::writing : Mirror::idle, write};
    } else if (mirror.phase == Mirror::writing) {
      world.broker.overwrite(mirror.value);
      mirror.phase = Mirror::written;
    } else {
      world.dogear = rules_.finish_mirror(world.dogear, std::exchange(mirror, {}).value, Rules::Answer::success);
    }
    return true;
  }

  bool time_mirror_out(Handle /*who*/) {
    if (world.mirror.phase != Mirror::writing || world.lost_answers == bounds_.lost_answers) return false;
    ++world.lost_answers;
    world.late_write = std::exchange(world.mirror, {}).value;
    world.dogear = rules_.finish_mirror(world.dogear, world.late_write, Rules::Answer::timeout);
    return true;
  }

  bool land_late_write(Handle /*who*/) {
    if (world.late_write == 0) return false;
    world.broker.overwrite(std::exchange(world.late_write, 0));
    return true;
  }

  bool wait_out_late_write(Handle /*who*/) {
    const Handle state = rules_.wait_out_late_writes(world.dogear);
    if (state == world.dogear) return false;
    world.dogear = state;
    world.late_write = 0;
    return true;
  }

  bool crash(Handle /*who*/) {
    if (world.crashes == bounds_.crashes) return false;
    ++world.crashes;
    world.dogear = rules_.crash(world.dogear);
    for (Producer& producer : world.producers) {
      if (in_flight(producer)) abandon(producer);
    }
    if (world.mirror.phase == Mirror::writing) world.late_write = world.mirror.value;
    world.mirror = {};
    world.askers = {};
    return true;
  }

  Bounds bounds_;
  Rules rules_;
};

Model::Model(const Bounds& bounds) : bounds_(bounds) {
  invariant(bounds.stagings + bounds.plain_commits < max_commits, "every commit has a bit");
  world.dogear = rules_.adopt();
  steps = {{"a plain commit", &Model::commit_plainly},
           {"a rebalance", &Model::rebalance},
           {"dogear crashes", &Model::crash},
           {"a stable read begins", &Model::begin_read},
           {"the broker answers the read's inquiry", &Model::answer_query, reader},
           {"the read resolves", &Model::resolve, reader},
           {"the read ends", &Model::read}};
  const auto add = [&](bool wanted, std::initializer_list<Step> more) {
    if (wanted) steps.insert(steps.end(), more);
  };
  add(bounds.loose_reads, {{"a loose read begins", &Model::begin_read, 1}});
  add(bounds.timer, {{"the timer asks", &Model::ring_timer},
                     {"the broker answers the timer's inquiry", &Model::answer_query, timer},
                     {"the timer resolves", &Model::resolve, timer}});
  add(bounds.mirror, {{"the mirror reads, plans, writes or finishes", &Model::advance_mirror},
                      {"the mirror's write times out", &Model::time_mirror_out},
                      {"the mirror's delayed write lands", &Model::land_late_write},
                      {"dogear has waited for that write", &Model::wait_out_late_write}});
  for (Handle who = 0; who < bounds.producers; ++who) {
    add(true, {{"a producer stages", &Model::stage, who},
               {"it retries", &Model::retry, who},
               {"its witness lands", &Model::land, who},
               {"dogear answers it", &Model::answer, who},
               {"dogear answers it, unheard", &Model::answer_unheard, who},
               {"its connection breaks", &Model::disconnect, who},
               {"its delayed witness lands", &Model::land_stray, who},
               {"it commits", &Model::commit, who},
               {"it aborts", &Model::abort, who}});
  }
}

std::string line_of(const Model::Step& step) { return std::string(step.name) + (step.who != 0 ? " (1)\n" : "\n"); }

size_t hash_of(const World& world) {
  return std::hash<std::string_view>{}({reinterpret_cast<const char*>(&world), sizeof(world)});
}

}  // namespace

Verdict explore(const Bounds& bounds) {
  struct Visit {
    World world;
    const Visit* before = nullptr;
    const Model::Step* step = nullptr;
  };
  Model model(bounds);
  std::deque<Visit> visits{{model.world}};
  std::unordered_set<size_t> seen{hash_of(model.world)};
  for (size_t next = 0; next < visits.size() && !model.failed(); ++next) {
    const Visit& from = visits[next];
    model.world = from.world;
    for (const Model::Step& step : model.steps) {
      if (!model.take(step)) continue;
      if (seen.insert(hash_of(model.world)).second || model.failed()) visits.push_back({model.world, &from, &step});
      if (model.failed()) break;
      model.world = from.world;
    }
  }
  for (const Visit* at = &visits.back(); model.failed() && at->step != nullptr; at = at->before)
    model.verdict.history.insert(0, line_of(*at->step));
  model.verdict.states = visits.size();
  return model.verdict;
}

Verdict wander(const Bounds& bounds, uint32_t seed, int histories, int steps) {
  Model model(bounds);
  const World start = model.world;
  std::mt19937 random(seed);
  for (int history = 0; history < histories && !model.failed(); ++history) {
    model.world = start;
    model.verdict.history.clear();
    // Uneven odds starve some steps for long, and keep the bounded ones from all coming first.
    std::vector<const Model::Step*> urn;
    for (const Model::Step& step : model.steps) urn.insert(urn.end(), size_t{1} << (random() % 5), &step);
    for (int taken = 0; taken < steps && !model.failed();) {
      const Model::Step& step = *urn[random() % urn.size()];
      if (!model.take(step)) continue;
      model.verdict.history += line_of(step);
      ++model.verdict.states;
      ++taken;
    }
  }
  if (!model.failed()) model.verdict.history.clear();
  return model.verdict;
}

}  // namespace dogear::testing
