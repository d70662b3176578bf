export default async (n) => n;
