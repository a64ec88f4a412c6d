import math

import pytest
from ier_interfaces import msg

from ier_agent.publisher import PublisherCallback
from ier_core.storage.log_records import Episode, EpisodeMode
from ier_link import qos
from ier_link.inbox import Inbox
from support.polling import wait_until


@pytest.fixture
def subscribe(node):
    def create_inbox(message_type, topic):
        inbox = Inbox(node, message_type, topic, qos.RELIABLE)
        wait_until(inbox.subscription.get_publisher_count)
        return inbox

    return create_inbox


def test_metrics_without_a_field_are_published_by_name(node, subscribe):
    callback, inbox = PublisherCallback(node), subscribe(msg.Losses, "losses")
    callback.on_metrics(100, {"actor_loss": 1.5, "step": 2.0, "other_names": math.inf})
    losses = inbox.take(10)
    assert (losses.step, losses.actor_loss) == (100, 1.5) and math.isnan(losses.critic_loss)
    assert list(losses.other_names) == ["step", "other_names"]
    assert list(losses.other_values) == [2, math.inf]


def test_the_episode_message_holds_the_row_of_episodes_csv(node, subscribe):
    callback, inbox = PublisherCallback(node), subscribe(msg.Episode, "episode")
    episode = Episode(20, 2, EpisodeMode.REPEAT, 10, 3.5, 4.5, 0.25, 6, True, 7, 8.5)
    callback.on_episode_end(episode)
    message, row = inbox.take(10), episode.to_row()
    row["episode_return"] = row.pop("return")
    assert {name: getattr(message, name) for name in message.get_fields_and_field_types()} == row
