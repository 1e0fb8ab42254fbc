module.exports = () => require('half') * 2;
