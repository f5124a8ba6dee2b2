import type { TableDesign } from './design'
import type { KitObject } from './manifest'
import type { KitNames } from './names'
import type { Probe } from './probe'
import { identifier, qualifiedName } from './quote'
import { list, Script } from './script'
import { COMMIT_TIME } from './table'

export function analyticsScript(names: KitNames, design: TableDesign, key: string, probe: Probe): Script {
  const script = new Script()
  const dynamicTable = (object: KitObject, refreshMode: 'INCREMENTAL' | 'AUTO', query: string) =>
    script
      .create(
        object,
        "  TARGET_LAG = '1 minute'",
        `  WAREHOUSE = ${qualifiedName(names.warehouse.name)}`,
        `  REFRESH_MODE = ${refreshMode}`,
        'AS',
        query,
      )
      .grant(['SELECT', 'MONITOR'], object, names.analyst)
      .grant(['OPERATE'], object, names.admin)

  const id = identifier(key)
  const deduplicated = names.analytics('DYNAMIC TABLE', 'DEDUPLICATED')
  script.explain(
    `The first row to arrive for each ${id}, and every row that has none. Probe rows are left out.`,
    'A Dynamic Table that exists is kept: to change one, drop it and run this file again.',
  )
  dynamicTable(
    deduplicated,
    'INCREMENTAL',
    `SELECT
${list(design.columns.map(({ name }) => identifier(name)))}
FROM ${qualifiedName(names.table.name)}
WHERE ${probe.isRealRow}
QUALIFY ROW_NUMBER() OVER (PARTITION BY ${id} ORDER BY ${COMMIT_TIME}) = 1 OR ${id} IS NULL`,
  )

  for (const { kind, suffix, about, query } of design.analyses) {
    const object = names.analytics(kind, suffix)
    const select = query(qualifiedName(deduplicated.name))
    script.explain(about)
    if (kind === 'VIEW') script.create(object, select).grant(['SELECT'], object, names.analyst)
    else dynamicTable(object, 'AUTO', select)
  }
  return script
}
