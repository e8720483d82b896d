"""Workers of the command in one consumer group, and the topics around them."""

import signal
from contextlib import closing, contextmanager

from confluent_kafka import ConsumerGroupTopicPartitions

from tests.services.support.topics import Reader, ending, send
from tests.streams import readings, start, watch
from tests.waiting import wait_for

PARTITIONS = 4
QUICK = {"session.timeout.ms": 3000, "heartbeat.interval.ms": 300, "reconnect.backoff.max.ms": 500}


class Group:
    """An input topic, an output topic, and workers between them that share a state folder."""

    def __init__(self, kafka, folder, stack):
        self.kafka, self.folder, self.stack, self.sent = kafka, folder, stack, 0
        self.topic = kafka.create_topic(folder.name, PARTITIONS)
        self.output = self.reader(f"{self.topic}-scores")
        self.streams = [
            readings(4000, hosts=3, spikes=range(700, 4000, 450), seed=n) for n in range(PARTITIONS)
        ]
        self.settings = dict(QUICK)

    def reader(self, topic):
        reader = Reader(self.kafka, self.kafka.create_topic(topic))
        return self.stack.enter_context(closing(reader))

    def url(self, suffix=""):
        return f"kafka://{self.kafka.address}/{self.topic}{suffix}"

    def worker(self, *flags, state=True, key="host", source=None):
        line = ["run", source or self.url(), "--key", key, "--output", self.url("-scores")]
        line += ["--state", self.folder / "state"] if state else []
        line += [f"--kafka={name}={value}" for name, value in self.settings.items()]
        log = self.folder / f"{len(list(self.folder.glob('*.log')))}.log"
        with log.open("w") as file:
            process = self.stack.enter_context(ending(start(*line, *flags, stderr=file)))
        process.said = log.read_text
        return process

    def joined(self, *flags, **options):
        worker = self.worker(*flags, **options)
        wait_for(lambda: "now reading" in worker.said() or worker.poll() is not None, 120)
        assert worker.poll() is None, worker.said()
        return worker

    def feed(self, count):
        """Send the next records of every partition."""
        numbers, self.sent = range(self.sent, self.sent + count), self.sent + count
        messages = [(p, stream[n]) for n in numbers for p, stream in enumerate(self.streams)]
        send(self.kafka, self.topic, messages)

    def settle(self):
        return self.output.wait_for(self.sent * PARTITIONS)

    def check(self):
        """Every record has the result of an uninterrupted run."""
        fields = ("key", "score", "lof", "p_value", "evidence", "novel", "alert")
        expected = {
            (f"{self.topic}-{number}", r.id): tuple(getattr(r, name) for name in fields)
            for number, stream in enumerate(self.streams)
            for r in watch(stream[: self.sent], key="host").results
        }
        assert {at: tuple(map(row.get, fields)) for at, row in self.settle().items()} == expected

    def members(self):
        admin = self.kafka.admin()
        [answer] = admin.describe_consumer_groups([f"streamnovelty-{self.topic}"]).values()
        return answer.result(30).members

    def committed(self):
        request = ConsumerGroupTopicPartitions(f"streamnovelty-{self.topic}")
        admin = self.kafka.admin()
        [answer] = admin.list_consumer_group_offsets([request]).values()
        return [place.offset for place in answer.result(30).topic_partitions]


def stop(*workers):
    for worker in workers:
        worker.terminate()
        assert worker.wait(60) == 0, worker.said()


@contextmanager
def frozen(worker):
    worker.send_signal(signal.SIGSTOP)
    yield
    worker.send_signal(signal.SIGCONT)
