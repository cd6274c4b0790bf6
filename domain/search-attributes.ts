/** What operators search Temporal by. A workflow has either all of them or none. */
export const SEARCH_ATTRIBUTES = {
  organization: { name: 'CellwrightOrganization', type: 'KEYWORD' },
  /** A move has two. */
  cells: { name: 'CellwrightCell', type: 'KEYWORD_LIST' },
  phase: { name: 'CellwrightPhase', type: 'KEYWORD' },
} as const;
