"""The prompts that train_dspark.py trains on, and those that measure_dspark.py times."""

import itertools
import random

TASKS = """\
Explain {} to a child.
Write a short essay about {}.
What are the benefits of {}?
What are the main problems with {}?
Give me five tips about {}.
Tell me about the history of {}.
Why should I care about {}?
How do I start learning about {}?
Write a short story that involves {}.
Write an email to my team about {}.
List some surprising facts about {}.
How will {} change in the future?
Describe {} in detail.
What do people get wrong about {}?
Write a blog post on {}.
Plan a lesson about {}, step by step.
What are the pros and cons of {}?
How can {} affect daily life?
I have to give a talk on {}. What should I say?
Write a Python class that stores data about {}.
"""
TOPICS = """\
cooking, gardening, running, sleep, music, painting, photography, chess, football, swimming,
solar power, climate change, recycling, the ocean, rainforests, the weather, earthquakes, the moon,
gravity, electricity, evolution, vaccines, nutrition, the human brain, meditation, friendship,
saving money, the stock market, inflation, marketing, small businesses, remote work, job interviews,
leadership, democracy, human rights, ancient Rome, the Middle Ages, world trade, city planning,
trains, electric cars, air travel, the internet, social media, databases, machine learning,
computer security, video games, robots, statistics, geometry, poetry, novels, cinema, languages,
schools, libraries, dogs, birds, farming, coffee, camping, architecture
"""

HELD_OUT = {
    "trained tasks, new topics": [
        "Explain volcanoes to a child.",
        "What are the benefits of cycling?",
        "Write an email to my team about the office move.",
        "Give me five tips about baking bread.",
        "Tell me about the history of the telephone.",
        "What are the pros and cons of nuclear energy?",
    ],
    "new tasks": [
        "My laptop will not turn on. What can I try?",
        "Compare tea with orange juice as a breakfast drink.",
        "Write a JavaScript function that reverses a string, and explain it.",
        "A train covers 180 km in 2 hours. How far does it go in 5 hours? Show your work.",
        "Write a poem about the first snow of winter.",
        "Make a JSON list of three planets, each with a name, a radius and a number of moons.",
    ],
}


def training_prompts(count: int) -> list[str]:
    pairs = list(itertools.product(TASKS.splitlines(), TOPICS.split(",")))
    return [task.format(topic.strip()) for task, topic in random.Random(0).sample(pairs, count)]
