/** Ids of applications, requests, roles, tags, nodes, racks and the like: safe in paths, URLs and expressions. */
export const idPattern = /^[A-Za-z0-9_][A-Za-z0-9_.@+-]*$/;

/** Names of attributes and resources, which may also have a prefix, as in example.com/fpga. */
export const prefixedNamePattern = /^[A-Za-z0-9_][A-Za-z0-9_.@+/-]*$/;
