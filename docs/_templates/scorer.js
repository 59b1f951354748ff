// How a search ranks its results. The weights are Sphinx's own, which a scorer must restate.
var Scorer = {
  objNameMatch: 11,
  objPartialMatch: 6,
  objPrio: { 0: 15, 1: 5, 2: -5 },
  objPrioDefault: 0,
  title: 15,
  partialTitle: 7,
  term: 5,
  partialTerm: 2,
  // Among equal matches the shortest path leads: reflr.Problem, and then reflr.audit.Case.problem.
  score: ([, name, , , score, , kind]) =>
    kind === "object" ? score - name.split(".").length / 10 : score,
};
