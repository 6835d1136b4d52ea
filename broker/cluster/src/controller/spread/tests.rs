use fastrand::Rng;

type Owners = Vec<Vec<Option<usize>>>;

const SEEDS: u64 = 500;

fn spread(brokers: usize, topics: &[Vec<Option<usize>>]) -> Vec<Vec<usize>> {
    super::spread(vec![0; brokers], topics)
}

fn is_even(brokers: usize, topics: &[Vec<usize>]) -> bool {
    let even = |owners: &[usize]| {
        let mut counts = vec![0; brokers];
        owners.iter().for_each(|&broker| counts[broker] += 1);
        counts.iter().max().unwrap() - counts.iter().min().unwrap() <= 1
    };
    topics.iter().all(|owners| even(owners)) && even(&topics.concat())
}

fn owned(topics: &[Vec<usize>]) -> Owners {
    topics.iter().map(|owners| owners.iter().copied().map(Some).collect()).collect()
}

/// Partitions taken from a broker that could have kept them.
fn moves(before: &Owners, after: &[Vec<usize>]) -> usize {
    before.concat().into_iter().zip(after.concat()).filter(|&(from, to)| from.is_some_and(|from| from != to)).count()
}

/// A cluster whose topics were created one at a time.
fn grown(random: &mut Rng, brokers: usize) -> Vec<Vec<usize>> {
    let most_partitions = [1, 3, 12, 50][random.usize(..4)];
    (0..random.usize(1..30)).fold(Vec::new(), |topics, _| {
        let mut owners = owned(&topics);
        owners.push(vec![None; random.usize(1..=most_partitions)]);
        let after = spread(brokers, &owners);
        assert_eq!(moves(&owners, &after), 0, "a new topic moved an old partition");
        after
    })
}

#[test]
fn any_start_ends_even_overall_and_in_each_topic_and_then_stays() {
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let brokers = random.usize(1..10);
        // Favouring the first few brokers makes a lopsided start.
        let favoured = random.usize(1..=brokers);
        let sizes: Vec<_> = (0..random.usize(..20)).map(|_| random.usize(1..25)).collect();
        let mut owner = |_| (random.u8(..4) > 0).then(|| random.usize(..favoured));
        let before: Owners = sizes.iter().map(|&size| (0..size).map(&mut owner).collect()).collect();

        let after = spread(brokers, &before);
        assert!(after.iter().map(Vec::len).eq(sizes), "seed {seed}");
        assert!(is_even(brokers, &after), "seed {seed}");
        assert_eq!(spread(brokers, &owned(&after)), after, "seed {seed}");
    }
}

#[test]
fn a_new_broker_takes_its_share_and_little_else_moves() {
    let (mut needed, mut made) = (0, 0);
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let brokers = random.usize(1..8);
        let before = owned(&grown(&mut random, brokers));
        let after = spread(brokers + 1, &before);
        assert!(is_even(brokers + 1, &after), "seed {seed}");
        needed += before.concat().len() / (brokers + 1);
        made += moves(&before, &after);
    }
    assert!(made * 100 <= needed * 102, "{made} moves where {needed} were needed");
}

#[test]
fn a_lost_brokers_partitions_move_and_hardly_any_others() {
    let (mut orphans, mut others) = (0, 0);
    for seed in 0..SEEDS {
        let mut random = Rng::with_seed(seed);
        let brokers = random.usize(2..8);
        let lost = random.usize(..brokers);
        let renumber = |&broker: &usize| (broker != lost).then(|| broker - usize::from(broker > lost));
        let before: Owners = grown(&mut random, brokers).iter().map(|t| t.iter().map(renumber).collect()).collect();
        let after = spread(brokers - 1, &before);
        assert!(is_even(brokers - 1, &after), "seed {seed}");
        orphans += before.concat().iter().filter(|owner| owner.is_none()).count();
        others += moves(&before, &after);
    }
    assert!(others * 100 <= orphans * 2, "{others} moves besides those of {orphans} orphans");
}

#[test]
fn a_hundred_thousand_topics_of_one_partition_take_exactly_the_moves_needed() {
    let before: Owners = (0..100_000).map(|topic| vec![Some(topic / 25_000)]).collect();
    let after = spread(5, &before);
    assert!(is_even(5, &after));
    assert_eq!(moves(&before, &after), 20_000);
}

#[test]
fn a_new_topics_neighbouring_partitions_go_to_different_brokers() {
    assert_eq!(spread(3, &[vec![None; 7]]), [[0, 1, 2, 0, 1, 2, 0]]);
}
