"""Apache Kafka as a single KRaft node."""

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient, NewTopic

from tests.services.support.programs import Server, fetch_jars, program, run
from tests.waiting import free_port, wait_for

CLUSTER_ID = "c3RyZWFtbm92ZWx0eS0wMQ"
USER, PASSWORD = "novelty", "open-sesame-4711"
SETTINGS = """\
process.roles=broker,controller
node.id=1
listeners=PLAINTEXT://{address},SASL_PLAINTEXT://{guarded},CONTROLLER://{controller}
advertised.listeners=PLAINTEXT://{address},SASL_PLAINTEXT://{guarded}
listener.security.protocol.map=\
PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT
sasl.enabled.mechanisms=PLAIN
listener.name.sasl_plaintext.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_{user}="{password}";
controller.listener.names=CONTROLLER
controller.quorum.voters=1@{controller}
log.dirs={folder}/data
auto.create.topics.enable=false
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.replication.factor=1
log.cleaner.dedupe.buffer.size=4194304
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000
"""


class Kafka(Server):
    def __init__(self, folder):
        self.address = f"127.0.0.1:{free_port()}"
        self.guarded = f"127.0.0.1:{free_port()}"
        """The same broker, for those who log in by SASL/PLAIN."""
        self.data = folder / "data"
        controller = f"127.0.0.1:{free_port()}"
        settings = folder / "server.properties"
        settings.write_text(
            SETTINGS.format(
                address=self.address,
                guarded=self.guarded,
                user=USER,
                password=PASSWORD,
                controller=controller,
                folder=folder,
            )
        )
        java = [program("java", "openjdk-17-jre-headless"), "-cp", fetch_jars("kafka") / "*"]
        java += ["-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        run(*java, "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", settings)
        super().__init__([*java, "kafka.Kafka", settings], folder)

    def is_ready(self):
        try:
            metadata = self.admin().list_topics(timeout=1)
        except KafkaException:
            return False
        return metadata.brokers and all(map(_has_leaders, metadata.topics.values()))

    def admin(self):
        return AdminClient({"bootstrap.servers": self.address, "log_level": 0})

    def delete_topic(self, name):
        admin = self.admin()
        admin.delete_topics([name])[name].result(30)
        wait_for(lambda: name not in admin.list_topics(timeout=30).topics)

    def create_topic(self, name, partitions=1):
        admin = self.admin()
        admin.create_topics([NewTopic(name, partitions, 1)])[name].result(60)
        wait_for(lambda: _has_leaders(admin.list_topics(name, timeout=30).topics[name]))
        return name


def _has_leaders(topic):
    return topic.partitions and all(part.leader >= 0 for part in topic.partitions.values())
