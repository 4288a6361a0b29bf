"""What a job should do to the tables, in plain float64 NumPy, given the random choices that it made."""

import numpy as np

from embeddings.kernels.learn.mixing import GROUP
from embeddings.kernels.learn.piling import LEAST_OVERLAP, MOST_PILED_RATE, NEIGHBOURS
from embeddings.kernels.learn.strands import STRANDS
from embeddings.kernels.learn.tile import MOST_INPUTS, TARGETS
from embeddings.training.tables import DOCUMENTS, NGRAMS, NODES, OUTPUTS, PADDING, WORDS
from embeddings.training.windows.recipe import CONCATENATION, EACH, SUM


class Reference:
    def __init__(self, workload, tables, rate):
        self.workload, self.recipe, self.rate = workload, workload.recipe, rate
        self.tables = {name: np.array(table, np.float64) for name, table in tables.items()}
        self.loss, self.examples = 0.0, 0

    def run(self, spans, words, reaches, negatives):
        self.words, self.reaches, self.negatives = words, reaches, negatives
        together = self.recipe.architecture.combination != EACH or self.workload.most_inputs == 1
        for self.first, first_centre, centres_end, self.end, document in spans:
            self.tags, self.averages = self.tags_of(document), {}
            self.at_once = self.steps_at_once(together)
            size = self.at_once if together else 1
            for start in range(first_centre, centres_end, size):
                centres = range(start, min(start + size, centres_end))
                self.slide(start - self.workload.window, centres[-1] + self.workload.window + 1)
                if together:
                    self.all_predict(centres)
                else:
                    self.each_predicts(start)
            self.slide(self.end, self.end)

    def tags_of(self, document):
        if self.recipe.tags is None:
            return []
        corpus = self.workload.corpus
        tags = corpus.tag_ids[corpus.tag_starts[document] : corpus.tag_starts[document + 1]]
        return [self.row(DOCUMENTS, row) for row in self.workload.tag_rows[tags]]

    def steps_at_once(self, together):
        """The most centres, or else inputs, whose steps do not pile up beyond the limit."""
        words = self.words[self.first : self.end]
        same = sum((words[gap:] == words[:-gap]).sum() for gap in range(1, NEIGHBOURS + 1))
        overlap = np.sqrt(same / NEIGHBOURS / len(words))
        noise = self.recipe.counts**self.recipe.ns_exponent
        rate = self.rate * (1 + noise.max() / noise.sum() * np.clip(self.recipe.negative - 1, 0, TARGETS - 1))
        if together:
            most, rate = GROUP, rate * (1 + overlap * min(self.workload.window, len(words)))
        else:
            most, overlap = 1 if self.recipe.is_small else MOST_INPUTS, max(overlap, LEAST_OVERLAP)
        fitting = 1 + sum(rate * (1 + overlap * others) <= MOST_PILED_RATE for others in range(1, most))
        is_split = not together and overlap > LEAST_OVERLAP and fitting < min(most, 2 * self.workload.window)
        return 1 if is_split else fitting

    def row(self, name, row):
        """A view to step, or a copy if the row is frozen."""
        frozen = self.recipe.frozen.get(name, False)
        is_frozen = frozen if isinstance(frozen, bool) else frozen[row]
        if is_frozen:
            return Frozen(self.tables[name][row])
        rate = self.recipe.update_rates[name][row] if self.recipe.update_rates else 1
        if self.recipe.architecture.row_rates and name in (WORDS, OUTPUTS):
            rate *= self.recipe.rates_of_rows[row]
        return self.tables[name][row] if rate == 1 else Rated(self.tables[name][row], rate)

    def parts(self, word):
        if self.recipe.ngrams is None:
            return [self.row(WORDS, word)]
        starts, rows = self.recipe.ngrams
        return [
            self.row(WORDS, word),
            *(self.row(NGRAMS, row) for row in rows[starts[word] : starts[word + 1]]),
        ]

    def slide(self, first, end):
        if self.recipe.ngrams is None:
            return
        for position in [position for position in self.averages if position < first]:
            now, before = self.averages.pop(position)
            for part in self.parts(self.words[position]):
                part += now - before
        for position in range(max(first, self.first), min(end, self.end)):
            if position not in self.averages:
                average = np.mean(self.parts(self.words[position]), axis=0)
                self.averages[position] = average, average.copy()

    def input_at(self, position):
        if not self.first <= position < self.end:
            return self.row(PADDING, 0)
        return self.averages[position][0] if self.recipe.ngrams else self.row(WORDS, self.words[position])

    def context(self, centre):
        reach = self.reaches[centre] if self.workload.window else 0
        positions = [position for position in range(centre - reach, centre + reach + 1) if position != centre]
        is_padded = self.recipe.architecture.combination == CONCATENATION
        return [position for position in positions if is_padded or self.first <= position < self.end]

    def tiles(self, centre):
        """Lists of (row, label). A noise word that happens to be the centre does not count."""
        word, lists = self.words[centre], []
        if self.recipe.negative:
            noise = [(self.row(OUTPUTS, row), 0) if row != word else None for row in self.negatives(centre)]
            lists.append([(self.row(OUTPUTS, word), 1), *noise])
        if tree := self.recipe.tree:
            path = tree.nodes[tree.starts[word] : tree.starts[word + 1]]
            lists.append([(self.row(NODES, node), tree.labels[word] >> k & 1) for k, node in enumerate(path)])
        tiles = [targets[k : k + TARGETS] for targets in lists for k in range(0, len(targets), TARGETS)]
        return [[target for target in tile if target is not None] for tile in tiles]

    def step_for(self, row, target, label):
        chance = 1 / (1 + np.exp(-np.dot(row, target)))
        self.loss -= np.log(chance if label else 1 - chance)
        return self.rate * (label - chance)

    def each_predicts(self, centre):
        words, most = [self.input_at(position) for position in self.context(centre)], self.at_once
        self.examples += len(words) + len(self.tags)
        for inputs in [kind[k : k + most] for kind in (words, self.tags) for k in range(0, len(kind), most)]:
            # Frozen rows are stepped in copies that last for one tile, or for a set of inputs.
            rows = list(map(thawed, inputs))
            for tile in self.tiles(centre):
                steps = [[self.step_for(row, *target) for target in tile] for row in rows]
                targets = [(target, target.copy(), np.zeros(len(target))) for target, _ in tile]
                for row, own_steps in zip(rows, steps, strict=True):
                    before = row.copy()
                    for step, (_, old_target, change) in zip(own_steps, targets, strict=True):
                        row += step * old_target
                        change += step * before
                for target, _, change in targets:
                    target += change

    def all_predict(self, centres):
        scored, combination = [], self.recipe.architecture.combination
        for centre in centres:
            context = self.context(centre)
            inputs = self.tags + [self.input_at(position) for position in context]
            if not inputs:
                continue
            weights = (
                [len(self.parts(self.words[p])) for p in context] if self.recipe.ngrams else [1] * len(inputs)
            )
            if combination == CONCATENATION:
                hidden = np.concatenate(inputs)
            else:
                hidden = np.dot(weights, inputs) / (1 if combination == SUM else sum(weights))
            targets = [target for tile in self.tiles(centre) for target in tile]
            steps = [(target, self.step_for(hidden, target, label)) for target, label in targets]
            scored.append((inputs, 1 / sum(weights) if combination == SUM else 1, hidden, steps))
        self.examples += len(scored)
        for inputs, share, hidden, steps in scored:
            gradient = np.zeros(len(hidden))
            for target, step in steps:
                gradient += step * target
                target += step * hidden
            parts = (
                np.split(gradient, len(inputs)) if combination == CONCATENATION else [gradient] * len(inputs)
            )
            for row, part in zip(inputs, parts, strict=True):
                row += share * part


class StrandReference(Reference):
    """`noise` is all that was drawn, of which the first `drawn` are the words' own."""

    def run(self, spans, words, reaches, noise, drawn):
        self.words, self.reaches, groups = words, reaches, []
        for self.first, first_centre, centres_end, self.end, document in spans:
            tags, size = self.tags_of(document), self.steps_at_once(together=True)
            examples = [
                (centre, inputs)
                for centre in range(first_centre, centres_end)
                if (inputs := tags + [self.input_at(position) for position in self.context(centre)])
            ]
            groups += [examples[start : start + size] for start in range(0, len(examples), size)]
        turns, used, negative = -(-len(groups) // STRANDS), 0, self.recipe.negative
        for turn in range(turns):
            members = max(map(len, groups[turn::turns]))
            self.take_turn(groups[turn::turns], noise[used : used + members * negative].reshape(members, -1))
            used += members * negative
            used = used if used <= drawn else 0

    def take_turn(self, groups, noise_by_member):
        steps, gradients = [], []
        for member, noise in enumerate(noise_by_member):
            by_column = [[] for _ in range(1 + len(noise))]
            for centre, inputs in (group[member] for group in groups if member < len(group)):
                hidden, word = np.mean(inputs, axis=0), self.words[centre]
                gradients.append((inputs, np.zeros(len(hidden))))
                for column, row in enumerate([word, *noise]):
                    if column == 0 or row != word:
                        target = self.row(OUTPUTS, row)
                        step = self.step_for(hidden, target, column == 0)
                        by_column[column].append((target, step, hidden, gradients[-1][1]))
            steps += [[answer] for answer in by_column[0]] + by_column[1:]
        self.examples += len(gradients)
        for on_one_target in steps:
            for target, step, _, gradient in on_one_target:
                gradient += step * target
            for target, step, hidden, _ in on_one_target:
                target += step * hidden
        for inputs, gradient in gradients:
            for row in inputs:
                row += gradient


class Frozen(np.ndarray):
    """A row that ignores steps."""

    def __new__(cls, row):
        return row.view(cls)

    def __iadd__(self, other):
        return self


class Rated(np.ndarray):
    """A row that takes each step at a rate of its own."""

    def __new__(cls, row, rate):
        made = row.view(cls)
        made.rate = float(rate)
        return made

    def __iadd__(self, other):
        return np.add(self, self.rate * other, out=self)


def thawed(row):
    return np.array(row) if isinstance(row, Frozen) else row
